#include "generator/passes.h"

#include <algorithm>
#include <optional>

namespace landrace {
namespace {

bool IsFold(const Value& value, Combiner combiner) {
  return value.kind == Value::Kind::kFold && value.combiner == combiner;
}

// The sum of which `mean` is the mean, if it is one.
std::optional<ValueId> SumBehind(const Stage& stage, const Value& mean) {
  if (!mean.is(Op::kDiv) || !IsFold(stage.program[mean.operands[0]], Combiner::kSum)) {
    return std::nullopt;
  }
  const Value& divisor = stage.program[mean.operands[1]];
  const bool by_count = divisor.kind == Value::Kind::kConstant &&
                        divisor.constant == Scalar(static_cast<double>(stage.frame.columns));
  return by_count ? std::optional(mean.operands[0]) : std::nullopt;
}

std::optional<Follower> AsFollower(const Stage& stage, const Value& fold) {
  const Program& program = stage.program;
  if (!IsFold(fold, Combiner::kSum) || !IsFloat(fold.type)) return std::nullopt;
  const Value& term = program[fold.operands[0]];
  const bool square = term.is(Op::kMul) && term.operands[0] == term.operands[1];
  if (!square && !term.is(Op::kExp)) return std::nullopt;
  const Value& difference = program[term.operands[0]];
  if (!difference.is(Op::kSub)) return std::nullopt;
  const ValueId pivot = difference.operands[1];
  const std::optional<ValueId> leader = square ? SumBehind(stage, program[pivot]) : pivot;
  if (!leader || (!square && !IsFold(program[pivot], Combiner::kMax))) return std::nullopt;
  if (program[*leader].operands[0] != difference.operands[0]) return std::nullopt;
  return Follower{*leader, pivot};
}

void SetAtLeast(int& value, int least) { value = std::max(value, least); }

}  // namespace

Followers FindFollowers(const Stage& stage) {
  Followers followers;
  std::set<ValueId> leaders;
  for (ValueId id : stage.program.Reachable(stage.roots())) {
    const std::optional<Follower> follower = AsFollower(stage, stage.program[id]);
    if (follower && !followers.contains(follower->leader) &&
        leaders.insert(follower->leader).second) {
      followers[id] = *follower;
    }
  }
  return followers;
}

std::vector<ValueId> Phase::Roots(const Program& program) const {
  std::vector<ValueId> roots;
  for (ValueId id : folds) roots.push_back(program[id].operands[0]);
  for (ValueId id : scans) roots.push_back(program[id].operands[0]);
  for (const StageStore& store : stores) roots.push_back(store.value);
  return roots;
}

std::vector<ValueId> Pass::folds() const {
  std::vector<ValueId> all;
  for (const Phase& phase : phases) all.insert(all.end(), phase.folds.begin(), phase.folds.end());
  return all;
}

std::vector<ValueId> Pass::scans() const {
  std::vector<ValueId> all;
  for (const Phase& phase : phases) all.insert(all.end(), phase.scans.begin(), phase.scans.end());
  return all;
}

std::vector<ValueId> Pass::Roots(const Program& program) const {
  std::vector<ValueId> all;
  for (const Phase& phase : phases) {
    for (ValueId root : phase.Roots(program)) all.push_back(root);
  }
  return all;
}

std::vector<Pass> OrderPasses(const Stage& stage, const Followers& followers) {
  const Program& program = stage.program;
  std::vector<Pass> passes;
  const auto phase_at = [&](int pass, int phase) -> Phase& {
    if (std::ssize(passes) <= pass) passes.resize(pass + 1);
    if (std::ssize(passes[pass].phases) <= phase) passes[pass].phases.resize(phase + 1);
    return passes[pass].phases[phase];
  };

  // The first pass, and the first phase of any pass, in which each value can be had.
  std::vector<int> pass_of(program.size());
  std::vector<int> phase_of(program.size());
  for (ValueId id : program.Reachable(stage.roots())) {
    const auto follower = followers.find(id);
    const bool follows = follower != followers.end();
    for (ValueId needed : program.Dependencies(follows ? follower->second.leader : id)) {
      SetAtLeast(pass_of[id], pass_of[needed]);
      SetAtLeast(phase_of[id], phase_of[needed] + (follows ? 1 : 0));
    }
    if (program[id].kind == Value::Kind::kScan) ++phase_of[id];
    if (program[id].kind != Value::Kind::kFold) continue;
    phase_at(pass_of[id]++, phase_of[id]).folds.push_back(id);
    phase_of[id] = 0;
  }

  std::vector<StageStore> stores;
  int last_pass = std::max(0, static_cast<int>(passes.size()) - 1);
  int last_phase = 0;
  for (const StageStore& store : stage.stores) {
    if (store.per_row) continue;
    stores.push_back(store);
    SetAtLeast(last_pass, pass_of[store.value]);
    SetAtLeast(last_phase, phase_of[store.value]);
  }
  if (!stores.empty()) {
    phase_at(last_pass, last_phase);
    passes.back().phases.back().stores = stores;
  }

  // A scan is not kept, so each pass that needs it runs it.
  for (Pass& pass : passes) {
    const auto within_pass = [&](ValueId id) { return program[id].kind != Value::Kind::kFold; };
    for (ValueId id : program.Reachable(pass.Roots(program), within_pass)) {
      if (program[id].kind == Value::Kind::kScan) pass.phases[phase_of[id] - 1].scans.push_back(id);
    }
  }
  return passes;
}

}  // namespace landrace
