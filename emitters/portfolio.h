// A task's emitters together: decides whose turn it is.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "emitters/emitter.h"

namespace landrace {

class Portfolio {
 public:
  // What to multiply the share of an arm by, given its ArmName.
  using Advantage = double (*)(const TaskState&, const std::string& arm);

  // `advantage` takes the bandit's place, for measuring its worth.
  explicit Portfolio(const TaskState& state, Advantage advantage = nullptr)
      : state_(state), advantage_(advantage) {}
  void Add(const std::string& name, std::unique_ptr<Emitter> emitter);

  // The next candidate, ready for the log; or nothing for now. What is paid for comes first, and
  // then the opening, in order. After it, arms are drawn by their share times their advantage.
  Emission Next(Rng& rng);
  // The same, but nothing that comes after the opening.
  Emission NextOpening(Rng& rng);

  bool opening_over() const { return ahead_.empty() && opening_.empty(); }
  bool UsedUp() const;
  bool Pending() const;
  bool Owes() const;
  absl::Status Conclude();

 private:
  struct Choice {
    std::string emitter_name;
    Emitter* emitter;
    Arm arm;
  };

  Emission Ask(const Choice& choice, Rng& rng) const;
  Emission Take(bool past_opening, Rng& rng);
  Emission FromOpening(Rng& rng);
  Emission Draw(std::vector<Choice> choices, Rng& rng) const;

  const TaskState& state_;
  Advantage advantage_;
  std::vector<std::unique_ptr<Emitter>> emitters_;
  std::vector<Choice> paid_;
  std::vector<Choice> ahead_;
  double turns_ahead_ = 1;  // Before the opening's next.
  std::vector<Choice> opening_;
  std::vector<Choice> shared_;
  std::vector<Choice> last_resort_;
};

}  // namespace landrace
