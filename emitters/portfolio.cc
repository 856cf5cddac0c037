#include "emitters/portfolio.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace landrace {

void Portfolio::Add(const std::string& name, std::unique_ptr<Emitter> emitter) {
  for (const Arm& arm : emitter->Arms()) {
    std::vector<Choice>& choices = arm.turn == Arm::Turn::kPaid      ? paid_
                                   : arm.turn == Arm::Turn::kAhead   ? ahead_
                                   : arm.turn == Arm::Turn::kOpening ? opening_
                                   : arm.turn == Arm::Turn::kShared  ? shared_
                                                                     : last_resort_;
    choices.push_back({name, emitter.get(), arm});
  }
  emitters_.push_back(std::move(emitter));
}

Emission Portfolio::Ask(const Choice& choice, Rng& rng) const {
  const auto start = std::chrono::steady_clock::now();
  LR_ASSIGN_OR_RETURN(auto proposal, choice.emitter->Propose(choice.arm.name, rng));
  if (!proposal || state_.HasProposed(proposal->kernel())) return std::nullopt;
  proposal->set_id(state_.candidates().size() + 1);
  proposal->set_emitter(choice.emitter_name);
  if (choice.arm.turn != Arm::Turn::kPaid) proposal->set_arm(choice.arm.name);
  proposal->set_opening(choice.arm.turn == Arm::Turn::kAhead ||
                        choice.arm.turn == Arm::Turn::kOpening);
  proposal->set_emit_seconds(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return proposal;
}

Emission Portfolio::Draw(std::vector<Choice> choices, Rng& rng) const {
  std::erase_if(choices, [](const Choice& choice) { return choice.emitter->UsedUp(); });
  std::vector<double> weights;
  weights.reserve(choices.size());
  for (const Choice& choice : choices) {
    const std::string arm = ArmName(choice.emitter_name, choice.arm.name);
    weights.push_back(choice.arm.share *
                      (advantage_ != nullptr ? advantage_(state_, arm) : state_.Advantage(arm)));
  }
  while (!choices.empty()) {
    const int drawn = DrawWeighted(weights, rng);
    LR_ASSIGN_OR_RETURN(auto proposal, Ask(choices[drawn], rng));
    if (proposal) return proposal;
    choices.erase(choices.begin() + drawn);
    weights.erase(weights.begin() + drawn);
  }
  return std::nullopt;
}

Emission Portfolio::FromOpening(Rng& rng) {
  while (!opening_over()) {
    const bool ahead = !ahead_.empty() && (turns_ahead_ >= 1 || opening_.empty());
    std::vector<Choice>& choices = ahead ? ahead_ : opening_;
    LR_ASSIGN_OR_RETURN(auto proposal, Ask(choices.front(), rng));
    if (!proposal) {
      choices.erase(choices.begin());
      continue;
    }
    if (!ahead_.empty()) turns_ahead_ += ahead ? -1 : ahead_.front().arm.share;
    return proposal;
  }
  return std::nullopt;
}

Emission Portfolio::Next(Rng& rng) { return Take(true, rng); }

Emission Portfolio::NextOpening(Rng& rng) { return Take(false, rng); }

Emission Portfolio::Take(bool past_opening, Rng& rng) {
  for (const auto& emitter : emitters_) LR_RETURN_IF_ERROR(emitter->Tend(opening_over(), rng));
  for (const Choice& choice : paid_) {
    LR_ASSIGN_OR_RETURN(auto proposal, Ask(choice, rng));
    if (proposal) return proposal;
  }
  if (std::any_of(emitters_.begin(), emitters_.end(),
                  [](const auto& emitter) { return emitter->ClaimsBudget(); })) {
    return std::nullopt;
  }
  LR_ASSIGN_OR_RETURN(auto proposal, FromOpening(rng));
  if (proposal || !past_opening) return proposal;
  LR_ASSIGN_OR_RETURN(proposal, Draw(shared_, rng));
  if (proposal) return proposal;
  return Draw(last_resort_, rng);
}

absl::Status Portfolio::Conclude() {
  for (const auto& emitter : emitters_) LR_RETURN_IF_ERROR(emitter->Conclude());
  return absl::OkStatus();
}

bool Portfolio::Pending() const {
  return std::any_of(emitters_.begin(), emitters_.end(),
                     [](const auto& emitter) { return emitter->Pending(); });
}

bool Portfolio::Owes() const {
  return std::any_of(emitters_.begin(), emitters_.end(),
                     [](const auto& emitter) { return emitter->Owes(); });
}

bool Portfolio::UsedUp() const {
  return std::all_of(emitters_.begin(), emitters_.end(),
                     [](const auto& emitter) { return emitter->UsedUp(); });
}

}  // namespace landrace
