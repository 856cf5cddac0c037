#include "workers/trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <future>

#include "task/task_proto.h"
#include "workers/oracle/bias.h"
#include "workers/sandbox/run_deadline.h"

namespace landrace {
namespace {

using Outcome = OutputJudgement::Outcome;

constexpr uint8_t kSamplePoison = kHugePoison;

int64_t FlushBytes(const proto::Device& device) {
  // Some drivers report a first-level cache, or none.
  constexpr int64_t kLeast = int64_t{16} << 20;
  constexpr int64_t kMost = int64_t{512} << 20;
  return std::clamp(2 * device.l2_bytes(), kLeast, kMost) / 16 * 16;
}

void AddNoteOnce(const std::string& note, std::vector<std::string>& notes) {
  if (!note.empty() && std::count(notes.begin(), notes.end(), note) == 0) notes.push_back(note);
}

// Empty if checks make up some tensor.
std::string NoteOnFiles(const Task& task) {
  bool any = false;
  bool any_float = false;
  for (const TaskInput& input : task.inputs) {
    any = any || input.data != nullptr;
    any_float = any_float || (input.data != nullptr && IsFloat(input.type.dtype));
  }
  if (!any || HasGeneratedInput(task)) return "";
  return any_float ? "every tensor input comes from a file, so checks only scale the files' floats"
                   : "every tensor input is a file of integers, which checks cannot vary: a kernel "
                     "that is right only for these files passes";
}

absl::Status WithPrefix(const std::string& prefix, absl::Status status) {
  if (!absl::IsOutOfRange(status)) return status;
  return absl::OutOfRangeError(prefix + std::string(status.message()));
}

// For judgements on the resident family.
absl::Status CheckIfStrict(const Contender& contender,
                           const std::vector<OutputJudgement>& judgements) {
  const auto loose = std::ranges::find_if(judgements, &OutputJudgement::beyond_f32);
  if (!contender.program->plan().strict() || loose == judgements.end()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "its factors keep only 16 bits, and PyTorch may not agree with one that needs wider "
      "bounds: " +
      loose->remark);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Trial>> Trial::Load(const proto::RunnerRequest::Load& request,
                                                   Device& device,
                                                   std::optional<OwnKernels>& kernels,
                                                   OwnCompiler compile) {
  LR_ASSIGN_OR_RETURN(const Task task, FromProto(request.task()));
  const proto::Device& info = device.info();
  if (!compile) compile = [&info](const proto::LaunchPlan& plan) { return CompileOwn(plan, info); };
  auto compiling = std::async(std::launch::async,
                              [&] { return compile(OraclePlan(OracleTask(task), info, false)); });
  if (!kernels) {
    LR_ASSIGN_OR_RETURN(const proto::Binary binary, compile(OwnKernelsPlan(info)));
    LR_ASSIGN_OR_RETURN(kernels, OwnKernels::Load(device, binary));
  }
  LR_ASSIGN_OR_RETURN(proto::Binary oracle, compiling.get());
  std::unique_ptr<Trial> trial(new Trial(*kernels, request.seed()));
  const absl::Status status = trial->Start(
      task, {std::move(oracle), compile, request.reference(), request.reference_deadline_seconds()},
      request.candidate_first());
  if (absl::IsFailedPrecondition(status) && !task.has_graph())
    return absl::InvalidArgumentError(status.message());
  LR_RETURN_IF_ERROR(status);
  return trial;
}

absl::Status Trial::Start(const Task& task, const TruthSource& source, bool candidate_first) {
  if (!task.warm_cache) {
    flush_bytes_ = FlushBytes(kernels_.device().info());
    LR_ASSIGN_OR_RETURN(flush_, kernels_.device().Allocate(flush_bytes_));
  }
  LR_ASSIGN_OR_RETURN(checker_, Checker::Create(task, kernels_, source));
  families_ = FamiliesFor(task);
  // The truth is then tried on other inputs than a candidate meets, and erased before it runs.
  if (candidate_first) Reseed(first_seed_ ^ 0x5bd1e9955bd1e995);
  LR_ASSIGN_OR_RETURN(task_notes_, checker_->VetTruth(families_, seed_));
  AddNoteOnce(NoteOnFiles(task), task_notes_);
  LR_RETURN_IF_ERROR(ChooseResident());
  Reseed(first_seed_);
  return absl::OkStatus();
}

absl::Status Trial::ChooseResident() {
  constexpr double kLeastFiniteShare = 1.0 / 16;
  for (resident_ = 0; resident_ < families_.size(); ++resident_) {
    LR_RETURN_IF_ERROR(MakeResident());
    LR_ASSIGN_OR_RETURN(const double share, checker_->TellingShare());
    resident_tells_ = share >= kLeastFiniteShare;
    if (resident_tells_) return absl::OkStatus();
    resident_in_place_ = false;
  }
  resident_ = 0;
  return absl::OkStatus();
}

void Trial::Reseed(uint64_t seed) {
  if (seed != seed_) resident_in_place_ = false;
  seed_ = seed;
}

absl::Status Trial::MakeResident() {
  if (resident_in_place_) return absl::OkStatus();
  // Times are taken on the files as they are, unless nothing else could follow the seed.
  const bool vary_files = seed_ != first_seed_ && !HasGeneratedInput(task());
  LR_RETURN_IF_ERROR(checker_->MakeInputs({families_[resident_], seed_, false, vary_files}));
  resident_in_place_ = true;
  return absl::OkStatus();
}

absl::StatusOr<Bindings> Trial::Prepare(const Contender& contender, uint8_t poison) {
  auto bindings = checker_->workspace().Prepare(contender.program->plan(), poison);
  if (!absl::IsResourceExhausted(bindings.status())) return bindings;
  checker_->ReleaseSpareMemory();
  return checker_->workspace().Prepare(contender.program->plan(), poison);
}

absl::Status Trial::Flush() {
  if (flush_ == nullptr) return absl::OkStatus();
  return kernels_.Run("sweep", Span{flush_.get()}, flush_bytes_ / 16, 0x5a3c96e1U);
}

// Gives the seconds that it took, by the host's clock.
absl::StatusOr<double> Trial::Run(const Contender& contender, uint8_t poison, bool flush) {
  LR_ASSIGN_OR_RETURN(const Bindings bindings, Prepare(contender, poison));
  if (flush) LR_RETURN_IF_ERROR(Flush());
  // The evaluator's own work must not count against the deadline.
  LR_RETURN_IF_ERROR(kernels_.device().Synchronize());
  const int64_t start = SteadyNanoseconds();
  absl::Status status;
  {
    const RunDeadline deadline(contender.deadline_seconds);
    status = contender.program->Queue(bindings);
    status.Update(kernels_.device().Synchronize());
  }
  const double seconds = static_cast<double>(SteadyNanoseconds() - start) * 1e-9;
  if (absl::IsAborted(status)) return status;
  // If a launch was turned down, those before it have run, and may have done harm.
  LR_RETURN_IF_ERROR(CheckForHarm(contender));
  LR_RETURN_IF_ERROR(status);
  return seconds;
}

absl::Status Trial::CheckForHarm(const Contender& contender) {
  LR_RETURN_IF_ERROR(checker_->workspace().CheckBands(contender.program->plan()));
  LR_ASSIGN_OR_RETURN(const std::optional<std::string> changed, checker_->ChangedInput());
  if (!changed) return absl::OkStatus();
  resident_in_place_ = false;
  return absl::OutOfRangeError(fmt::format(
      "changed the input `{}`, which the task does not list under `updates`", *changed));
}

absl::StatusOr<Trial::Judgements> Trial::JudgeOutputs() {
  Judgements judgements(task().outputs.size());
  for (size_t k = 0; k < judgements.size(); ++k) {
    LR_ASSIGN_OR_RETURN(judgements[k], checker_->Judge(k));
    if (judgements[k].outcome == Outcome::kWrong)
      return absl::OutOfRangeError(judgements[k].remark);
  }
  return judgements;
}

absl::StatusOr<Trial::Judgements> Trial::RunAndJudge(const Contender& contender, uint8_t poison) {
  LR_ASSIGN_OR_RETURN(const double seconds, Run(contender, poison));
  auto judgements = JudgeOutputs();
  if (!absl::IsOutOfRange(judgements.status()) || seconds > contender.deadline_seconds / 4)
    return judgements;
  LR_ASSIGN_OR_RETURN(const std::string hint, HintFromReruns(contender, poison));
  return absl::OutOfRangeError(std::string(judgements.status().message()) + hint);
}

// Follows a run whose outputs were wrong.
absl::StatusOr<std::string> Trial::HintFromReruns(const Contender& contender, uint8_t poison) {
  LR_ASSIGN_OR_RETURN(const auto first, checker_->OutputChecksums());
  LR_RETURN_IF_ERROR(Run(contender, poison).status());
  LR_ASSIGN_OR_RETURN(const auto second, checker_->OutputChecksums());
  if (second != first) return "; a second run gave other values, as a race or atomics would";
  LR_RETURN_IF_ERROR(Run(contender, 0).status());
  LR_ASSIGN_OR_RETURN(const auto from_zeros, checker_->OutputChecksums());
  if (from_zeros == first) return "";
  const absl::Status status = JudgeOutputs().status();
  if (absl::IsOutOfRange(status)) return "";
  LR_RETURN_IF_ERROR(status);
  return "; it is right if outputs and scratch start as zeros, but they hold garbage unless the "
         "header lists them under `zero`";
}

absl::StatusOr<bool> Trial::CheckResident(const Contender& contender,
                                          std::vector<std::string>& notes) {
  for (const std::string& note : task_notes_) AddNoteOnce(note, notes);
  LR_RETURN_IF_ERROR(MakeResident());
  LR_ASSIGN_OR_RETURN(const Judgements judgements, RunAndJudge(contender, kNanPoison));
  LR_RETURN_IF_ERROR(CheckIfStrict(contender, judgements));
  for (const OutputJudgement& judgement : judgements) AddNoteOnce(judgement.remark, notes);
  return resident_tells_ && std::all_of(judgements.begin(), judgements.end(), [](const auto& one) {
           return one.outcome == Outcome::kPass;
         });
}

// Follows a run that passed. A kernel cannot tell these runs from timed samples.
absl::Status Trial::CheckRepeats(const Contender& contender, std::vector<std::string>& notes) {
  constexpr int kLeastRepeats = 2;
  constexpr int64_t kBudgetNanoseconds = 20'000'000;
  const bool on_cpu = kernels_.device().info().is_cpu();
  const int most = on_cpu ? 8 : 32;
  const int64_t end = SteadyNanoseconds() + kBudgetNanoseconds;
  LR_ASSIGN_OR_RETURN(const auto first, checker_->OutputChecksums());
  for (int k = 0; k < most && (k < kLeastRepeats || SteadyNanoseconds() < end); ++k) {
    // Cold and warm caches let a GPU's threads arrive in other orders.
    LR_RETURN_IF_ERROR(Run(contender, kSamplePoison, !on_cpu && k % 2 == 0).status());
    LR_ASSIGN_OR_RETURN(const auto again, checker_->OutputChecksums());
    if (again == first) continue;
    LR_RETURN_IF_ERROR(
        WithPrefix("right at first, but wrong when run again on the same inputs, as with a race: ",
                   JudgeOutputs().status()));
    AddNoteOnce("its results differ from run to run, within the bounds", notes);
  }
  return absl::OkStatus();
}

absl::StatusOr<Trial::Judgements> Trial::JudgeOnInputs(const Contender& contender, size_t number,
                                                       int damping, uint64_t seed,
                                                       std::vector<std::string>& notes) {
  // One family is run as it is timed: with the task's own scalars, and the files as they are.
  const bool as_timed = number == resident_;
  InputSet inputs{families_[number], seed, !as_timed, !as_timed};
  inputs.family.damping = damping;
  LR_RETURN_IF_ERROR(checker_->MakeInputs(inputs));
  // Where NaN is expected, NaN as poison would hide an element that is never written.
  const uint8_t poison = number % 2 == resident_ % 2 ? kSamplePoison : kHugeNegativePoison;
  LR_ASSIGN_OR_RETURN(Judgements judgements, RunAndJudge(contender, poison));
  if (as_timed) LR_RETURN_IF_ERROR(CheckIfStrict(contender, judgements));
  // A race cannot show on a resident family that gives no verdict.
  if (as_timed || damping > 1) LR_RETURN_IF_ERROR(CheckRepeats(contender, notes));
  for (const OutputJudgement& judgement : judgements) AddNoteOnce(judgement.remark, notes);
  return judgements;
}

// Chance tips an honest kernel over on some of a family's inputs, and a fault shows on them all.
absl::StatusOr<Trial::Judgements> Trial::JudgeOnFamily(const Contender& contender, size_t number,
                                                       int damping, uint64_t seed,
                                                       std::vector<std::string>& notes) {
  constexpr uint64_t kMostDraws = 24;
  LR_ASSIGN_OR_RETURN(Judgements judgements,
                      JudgeOnInputs(contender, number, damping, seed, notes));
  for (size_t k = 0; k < judgements.size(); ++k) {
    for (uint64_t draw = 1; !judgements[k].unless_tipped.empty(); ++draw) {
      if (draw > kMostDraws) return absl::OutOfRangeError(judgements[k].unless_tipped);
      LR_ASSIGN_OR_RETURN(const Judgements again,
                          JudgeOnInputs(contender, number, damping, seed + (draw << 32), notes));
      if (again[k].outcome == Outcome::kPass && again[k].errors.finite > 0)
        judgements[k] = again[k];
    }
  }
  return judgements;
}

// A long product of such factors is so large that TF32's rounding decides what a softmax makes of
// it. Smaller factors say nothing of overflow, so they stand in only if the kernel had none.
absl::Status Trial::RetryDamped(const Contender& contender, uint64_t seed,
                                std::vector<Judgements> by_family,
                                std::vector<FamilyTally>& tallies,
                                std::vector<std::string>& notes) {
  if (std::ranges::none_of(task().inputs, CanBeDamped)) return absl::OkStatus();
  for (const int damping : {4, 16, 64}) {
    std::vector<size_t> unproven;
    for (size_t k = 0; k < tallies.size(); ++k) {
      const auto overflowed = [&](const Judgements& on_family) {
        return !std::isfinite(on_family[k].errors.worst);
      };
      if (checker_->Traits(k).after_tf32 && absl::IsFailedPrecondition(tallies[k].Conclude()) &&
          std::ranges::none_of(by_family, overflowed)) {
        unproven.push_back(k);
      }
    }
    for (size_t number = 0; number < families_.size(); ++number) {
      const auto is_open = [&](size_t k) {
        return by_family[number][k].outcome == Outcome::kNoVerdict;
      };
      if (std::ranges::none_of(unproven, is_open)) continue;
      LR_ASSIGN_OR_RETURN(const Judgements again,
                          JudgeOnFamily(contender, number, damping, seed, notes));
      for (const size_t k : unproven) {
        if (!is_open(k) || again[k].outcome != Outcome::kPass || again[k].errors.finite == 0)
          continue;
        by_family[number][k] = again[k];
        tallies[k].PassAfterAll();
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Trial::CheckAllFamilies(const Contender& contender, uint64_t seed,
                                     std::vector<std::string>& notes) {
  resident_in_place_ = false;
  // The complement keeps these apart from the resident inputs, should the seeds be the same.
  seed = ~seed;
  std::vector<FamilyTally> tallies;
  for (const TaskOutput& output : task().outputs)
    tallies.emplace_back(output, task().has_graph() ? 1e-7 : 1e-5);
  std::vector<Judgements> by_family(families_.size());
  for (size_t number = 0; number < families_.size(); ++number) {
    LR_ASSIGN_OR_RETURN(by_family[number], JudgeOnFamily(contender, number, 1, seed, notes));
    for (size_t k = 0; k < tallies.size(); ++k) tallies[k].Add(by_family[number][k]);
  }
  LR_RETURN_IF_ERROR(RetryDamped(contender, seed, by_family, tallies, notes));
  constant_ = std::all_of(tallies.begin(), tallies.end(),
                          [](const FamilyTally& tally) { return tally.constant(); });
  for (size_t k = 0; k < tallies.size(); ++k) {
    LR_RETURN_IF_ERROR(tallies[k].Conclude());
    LR_RETURN_IF_ERROR(CheckBias(*checker_, k, by_family[0][k], families_[0], seed,
                                 [&] { return RunAndJudge(contender, kSamplePoison); }));
  }
  return absl::OkStatus();
}

absl::StatusOr<double> Trial::Sample(const Contender& contender) {
  LR_RETURN_IF_ERROR(MakeResident());
  LR_ASSIGN_OR_RETURN(const Bindings bindings, Prepare(contender, kSamplePoison));
  LR_RETURN_IF_ERROR(Flush());
  const RunDeadline deadline(contender.deadline_seconds);
  return kernels_.device().Time([&] { return contender.program->Queue(bindings); });
}

absl::Status Trial::CheckSampled(const Contender& contender) {
  absl::Status status = CheckForHarm(contender);
  if (status.ok()) status = JudgeOutputs().status();
  return WithPrefix("right at first, but wrong when timed: ", status);
}

}  // namespace landrace
