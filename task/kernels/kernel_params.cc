#include "task/kernels/kernel_params.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <random>
#include <set>
#include <unordered_map>

#include "task/kernels/kernel_header.h"
#include "task/kernels/param_lists.h"
#include "task/kernels/plan_reader.h"
#include "task/source_text.h"

namespace landrace {
namespace front {
namespace {

// Each of ResolveKernel's checks reads only a few of the params, so its answers are remembered by
// those params' values, and most points of a space are decided by look-ups alone.
class LegalPoints {
 public:
  LegalPoints(const proto::Kernel& kernel, Task task, proto::Device device)
      : task_(std::move(task)),
        device_(std::move(device)),
        header_(ReadKernelHeader(NormalizeSource(kernel.source()))),
        source_(kernel, header_, task_),
        defaults_(task_.dims) {
    defaults_["SM_COUNT"] = device_.sm_count();
    for (const Yaml& param : Section(header_, "params").AsMap()) AddParam(param);
    for (const Yaml* rule : Section(header_, "require").AsList()) {
      AddCheck({rule},
               [rule](const Sizes& sizes, int64_t&) { return EvaluateInteger(*rule, sizes) != 0; });
    }
    AddCheck({&Section(header_, "scratch"), &Section(header_, "launch")},
             [this](const Sizes& sizes, int64_t&) {
               ReadLaunchPlan(header_, source_, task_, device_, sizes);
               return true;
             });
    for (const Check& check : checks_) ThrowIfAlwaysMistaken(check);
  }

  const std::vector<KernelParam>& params() const { return params_; }
  int64_t effort() const { return effort_; }

  bool Allows(const std::vector<int64_t>& values) const {
    if (values.size() != params_.size()) return false;
    effort_ += std::ssize(params_) / 8;
    std::vector<size_t> positions(values.size());
    for (size_t k = 0; k < values.size(); ++k) {
      const auto found = positions_[k].find(values[k]);
      if (found == positions_[k].end()) return false;
      positions[k] = found->second;
    }
    const auto failed = std::find_if_not(checks_.begin(), checks_.end(), [&](const Check& check) {
      return Passes(check, positions);
    });
    effort_ += (failed - checks_.begin()) / 8;
    return failed == checks_.end();
  }

 private:
  enum class Answer : char { kUnknown, kYes, kNo };
  static constexpr size_t kMaxAnswers = size_t{1} << 22;  // Of one check.
  static constexpr size_t kMaxDependentValues = 100'000;
  static constexpr int64_t kStepsOfAThrow = 100;

  // It may throw. It adds the work of listing values to its second argument.
  using Test = std::function<bool(const Sizes&, int64_t&)>;

  struct Check {
    std::vector<size_t> params;
    Test holds;
    int64_t steps = 0;                                 // Of one evaluation.
    mutable std::vector<std::atomic<Answer>> answers;  // Empty if there would be too many.
  };

  static int64_t TextSize(const Yaml& node) {
    int64_t size = std::ssize(node.key) + std::ssize(node.text);
    for (const Yaml& item : node.items) size += TextSize(item);
    return size;
  }

  std::vector<size_t> ParamsIn(const std::vector<const Yaml*>& nodes) const {
    std::set<std::string> words;
    for (const Yaml* node : nodes) words.merge(WordsIn(*node));
    std::vector<size_t> used;
    for (size_t k = 0; k < params_.size(); ++k) {
      if (words.contains(params_[k].name)) used.push_back(k);
    }
    return used;
  }

  // Stops counting past kMaxAnswers.
  size_t Combinations(const std::vector<size_t>& used) const {
    size_t count = 1;
    for (size_t k : used) count = std::min(count * params_[k].values.size(), kMaxAnswers + 1);
    return count;
  }

  Sizes SizesAt(const std::vector<size_t>& used, size_t combination) const {
    Sizes sizes = defaults_;
    for (size_t k : used) {
      sizes[params_[k].name] = params_[k].values[combination % params_[k].values.size()];
      combination /= params_[k].values.size();
    }
    return sizes;
  }

  void AddParam(const Yaml& entry) {
    CheckParamName(entry, task_, source_);
    KernelParam param = {entry.key, ParamValues(entry, defaults_, listing_steps_)};
    const std::vector<size_t> used = ParamsIn({&entry});
    if (!used.empty()) AddDependentValues(entry, used, param.values);
    defaults_[entry.key] = param.values[0];
    auto& positions = positions_.emplace_back();
    for (int64_t value : param.values) positions.emplace(value, positions.size());
    params_.push_back(std::move(param));
    if (used.empty()) return;
    const Yaml itself{.text = entry.key};
    AddCheck({&entry, &itself},
             [this, &entry, own = params_.size() - 1](const Sizes& sizes, int64_t& steps) {
               Sizes earlier = sizes;
               for (size_t k = own; k < params_.size(); ++k) earlier.erase(params_[k].name);
               ChooseParamValue(entry, earlier, sizes.at(entry.key), steps);
               return true;
             });
  }

  // A list such as [BLOCK, 2 * BLOCK] has other values wherever BLOCK has.
  void AddDependentValues(const Yaml& entry, const std::vector<size_t>& used,
                          std::vector<int64_t>& values) {
    std::set<int64_t> seen(values.begin(), values.end());
    for (size_t k = 1; k < std::min<size_t>(Combinations(used), 4096); ++k) {
      listing_steps_ += std::ssize(defaults_);
      try {
        for (int64_t value : ParamValues(entry, SizesAt(used, k), listing_steps_)) {
          if (seen.insert(value).second) values.push_back(value);
        }
      } catch (const Mistake&) {
        // Otherwise the check of this param refuses the combination.
        if (listing_steps_ > kMaxListingSteps) throw;
        listing_steps_ += kStepsOfAThrow;
      }
      if (values.size() <= kMaxDependentValues) continue;
      FailAt(entry.key_line, "'{}' has over {} values, as the params before it vary", entry.key,
             kMaxDependentValues);
    }
  }

  // `nodes` have all the names that it reads.
  void AddCheck(const std::vector<const Yaml*>& nodes, Test holds) {
    Check check{ParamsIn(nodes), std::move(holds), std::ssize(defaults_)};
    for (const Yaml* node : nodes) check.steps += TextSize(*node);
    const size_t count = Combinations(check.params);
    if (count <= std::min(kMaxAnswers, spare_answers_)) {
      check.answers = std::vector<std::atomic<Answer>>(count);
      spare_answers_ -= count;
    }
    checks_.push_back(std::move(check));
  }

  // A division by zero spoils some points, but a misspelt name spoils all that get as far as it.
  void ThrowIfAlwaysMistaken(const Check& check) const {
    std::optional<Mistake> first;
    std::mt19937_64 random(1);
    for (int probe = 0; probe < 64 && (probe == 0 || effort_ < kMaxListingSteps); ++probe) {
      try {
        int64_t steps = 0;
        check.holds(SizesAt(check.params, probe == 0 ? 0 : random()), steps);
        return;
      } catch (const Mistake& mistake) {
        effort_ += check.steps + kStepsOfAThrow;
        if (!first && mistake.code == absl::StatusCode::kInvalidArgument) first = mistake;
      }
    }
    if (first) FailAt(first->line, first->what());
  }

  bool Passes(const Check& check, const std::vector<size_t>& positions) const {
    if (check.answers.empty()) return Evaluate(check, positions);
    size_t slot = 0;
    for (size_t k : check.params) slot = slot * params_[k].values.size() + positions[k];
    std::atomic<Answer>& answer = check.answers[slot];
    if (answer == Answer::kUnknown)
      answer = Evaluate(check, positions) ? Answer::kYes : Answer::kNo;
    return answer == Answer::kYes;
  }

  bool Evaluate(const Check& check, const std::vector<size_t>& positions) const {
    Sizes sizes = defaults_;
    for (size_t k : check.params) sizes[params_[k].name] = params_[k].values[positions[k]];
    int64_t steps = 0;
    bool holds = false;
    try {
      holds = check.holds(sizes, steps);
    } catch (const Mistake&) {
      steps += kStepsOfAThrow;
    }
    effort_ += check.steps + steps;
    return holds;
  }

  Task task_;
  proto::Device device_;
  Yaml header_;
  KernelSource source_;
  Sizes defaults_;  // Dims, SM_COUNT and params.
  std::vector<KernelParam> params_;
  std::vector<std::unordered_map<int64_t, size_t>> positions_;  // For each param, by value.
  std::vector<Check> checks_;
  size_t spare_answers_ = 8 * kMaxAnswers;
  int64_t listing_steps_ = 0;
  mutable std::atomic<int64_t> effort_ = 0;
};

}  // namespace
}  // namespace front

absl::StatusOr<KernelParams> ReadKernelParams(const proto::Kernel& kernel, const Task& task,
                                              const proto::Device& device) {
  try {
    front::CheckKernelTarget(kernel, device);
    const auto points = std::make_shared<const front::LegalPoints>(kernel, task, device);
    return KernelParams{
        points->params(),
        [points](const std::vector<int64_t>& values) { return points->Allows(values); },
        [points] { return points->effort(); }};
  } catch (const front::Mistake& mistake) {
    return mistake.ToStatus(front::NameForMessages(kernel));
  }
}

}  // namespace landrace
