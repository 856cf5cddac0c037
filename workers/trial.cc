#include "workers/trial.h"

#include <fmt/format.h>
#include <sys/time.h>

#include <algorithm>
#include <future>

#include "task/task_proto.h"

namespace landrace {
namespace {

using Outcome = OutputJudgement::Outcome;

// Ends the process with SIGALRM, unless it is destroyed in time.
class Alarm {
 public:
  explicit Alarm(double seconds) { Set(static_cast<int64_t>(seconds * 1e6)); }
  Alarm(const Alarm&) = delete;
  ~Alarm() { Set(0); }

 private:
  static void Set(int64_t microseconds) {
    const itimerval timer{.it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
  }
};

int64_t FlushBytes(const proto::Device& device) {
  constexpr int64_t kLeast = int64_t{16}
                             << 20;  // Some drivers report a first-level cache, or none.
  constexpr int64_t kMost = int64_t{512} << 20;
  return std::clamp(2 * device.l2_bytes(), kLeast, kMost) / 16 * 16;
}

void AddRemarks(const std::vector<OutputJudgement>& judgements, std::vector<std::string>& notes) {
  for (const OutputJudgement& judgement : judgements) {
    const std::string& remark = judgement.remark;
    if (!remark.empty() && std::count(notes.begin(), notes.end(), remark) == 0)
      notes.push_back(remark);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Trial>> Trial::Load(const proto::RunnerRequest::Load& request,
                                                   Device& device,
                                                   std::optional<OwnKernels>& kernels) {
  LR_ASSIGN_OR_RETURN(const Task task, FromProto(request.task()));
  const proto::Device& info = device.info();
  auto compiling = std::async(std::launch::async,
                              [&] { return CompileOwn(OraclePlan(task, info, false), info); });
  if (!kernels) {
    LR_ASSIGN_OR_RETURN(const proto::Binary binary, CompileOwn(OwnKernelsPlan(info), info));
    LR_ASSIGN_OR_RETURN(kernels, OwnKernels::Load(device, binary));
  }
  LR_ASSIGN_OR_RETURN(const proto::Binary oracle, compiling.get());
  return Create(task, request.seed(), *kernels, oracle);
}

void Trial::Reseed(uint64_t seed) {
  if (seed != seed_) resident_in_place_ = false;
  seed_ = seed;
}

absl::StatusOr<std::unique_ptr<Trial>> Trial::Create(const Task& task, uint64_t seed,
                                                     const OwnKernels& kernels,
                                                     const proto::Binary& oracle) {
  std::unique_ptr<Trial> trial(new Trial(kernels, seed));
  if (!task.warm_cache) {
    trial->flush_bytes_ = FlushBytes(kernels.device().info());
    LR_ASSIGN_OR_RETURN(trial->flush_, kernels.device().Allocate(trial->flush_bytes_));
  }
  LR_ASSIGN_OR_RETURN(trial->checker_, Checker::Create(task, kernels, oracle));
  trial->families_ = FamiliesFor(task);
  LR_RETURN_IF_ERROR(trial->ChooseResident());
  return trial;
}

absl::Status Trial::ChooseResident() {
  constexpr double kLeastFiniteShare = 1.0 / 16;
  for (const InputFamily& family : families_) {
    resident_ = family;
    resident_in_place_ = false;
    LR_RETURN_IF_ERROR(MakeResident());
    LR_ASSIGN_OR_RETURN(const double share, checker_->TellingShare());
    resident_tells_ = share >= kLeastFiniteShare;
    if (resident_tells_) return absl::OkStatus();
  }
  resident_ = families_[0];
  resident_in_place_ = false;
  return MakeResident();
}

absl::Status Trial::MakeResident() {
  if (resident_in_place_) return absl::OkStatus();
  LR_RETURN_IF_ERROR(checker_->MakeInputs(resident_, seed_, /*vary_scalars=*/false));
  resident_in_place_ = true;
  return absl::OkStatus();
}

absl::StatusOr<Bindings> Trial::Prepare(const Contender& contender, uint8_t poison) {
  auto bindings = checker_->workspace().Prepare(contender.program->plan(), poison);
  if (!absl::IsResourceExhausted(bindings.status())) return bindings;
  checker_->oracle().ReleasePlain();
  return checker_->workspace().Prepare(contender.program->plan(), poison);
}

absl::StatusOr<Trial::Judgements> Trial::RunAndJudge(const Contender& contender, uint8_t poison) {
  LR_ASSIGN_OR_RETURN(const Bindings bindings, Prepare(contender, poison));
  // The oracle's work must not count against the deadline.
  LR_RETURN_IF_ERROR(kernels_.device().Synchronize());
  {
    const Alarm alarm(contender.deadline_seconds);
    absl::Status status = contender.program->Queue(bindings);
    status.Update(kernels_.device().Synchronize());
    if (!status.ok()) {
      // Its earlier launches have run, and may have done harm.
      resident_in_place_ = false;
      if (absl::IsAborted(status)) return status;
      LR_RETURN_IF_ERROR(checker_->workspace().CheckBands(contender.program->plan()));
      return status;
    }
  }
  return JudgeLastRun(contender);
}

absl::StatusOr<Trial::Judgements> Trial::JudgeLastRun(const Contender& contender) {
  LR_RETURN_IF_ERROR(checker_->workspace().CheckBands(contender.program->plan()));
  LR_ASSIGN_OR_RETURN(const std::optional<std::string> changed, checker_->ChangedInput());
  if (changed) {
    resident_in_place_ = false;
    return absl::OutOfRangeError(fmt::format(
        "changed the input `{}`, which the task does not list under `updates`", *changed));
  }
  Judgements judgements(task().outputs.size());
  for (size_t k = 0; k < judgements.size(); ++k) {
    LR_ASSIGN_OR_RETURN(judgements[k], checker_->Judge(k));
    if (judgements[k].outcome == Outcome::kWrong)
      return absl::OutOfRangeError(judgements[k].remark);
  }
  return judgements;
}

absl::StatusOr<bool> Trial::CheckResident(const Contender& contender,
                                          std::vector<std::string>& notes) {
  LR_RETURN_IF_ERROR(MakeResident());
  LR_ASSIGN_OR_RETURN(const Judgements judgements, RunAndJudge(contender, kNanPoison));
  AddRemarks(judgements, notes);
  return resident_tells_ && std::all_of(judgements.begin(), judgements.end(), [](const auto& one) {
           return one.outcome == Outcome::kPass;
         });
}

absl::Status Trial::CheckAllFamilies(const Contender& contender, uint64_t seed,
                                     std::vector<std::string>& notes) {
  resident_in_place_ = false;
  std::vector<int> passed(task().outputs.size());
  std::vector<int> undecided(passed.size());
  for (const InputFamily& family : families_) {
    // The complement keeps these apart from the resident inputs, should the seeds be the same.
    LR_RETURN_IF_ERROR(checker_->MakeInputs(family, ~seed, /*vary_scalars=*/true));
    // Where NaN is expected, NaN as poison would hide an element that is never written.
    const uint8_t poison =
        (&family - families_.data()) % 2 == 0 ? kHugePoison : kHugeNegativePoison;
    LR_ASSIGN_OR_RETURN(const Judgements judgements, RunAndJudge(contender, poison));
    AddRemarks(judgements, notes);
    for (size_t k = 0; k < judgements.size(); ++k) {
      passed[k] += judgements[k].outcome == Outcome::kPass && judgements[k].finite > 0 ? 1 : 0;
      undecided[k] += judgements[k].outcome == Outcome::kNoVerdict ? 1 : 0;
    }
  }
  for (size_t k = 0; k < passed.size(); ++k) {
    if (passed[k] > undecided[k]) continue;
    return absl::FailedPreconditionError(fmt::format(
        "`{}` cannot be shown right: of {} input families it passes {}, {} are too ill-conditioned "
        "for a verdict, and on the rest no expected value is finite; a `range` on the inputs may "
        "help",
        task().outputs[k].name, families_.size(), passed[k], undecided[k]));
  }
  return absl::OkStatus();
}

absl::StatusOr<double> Trial::Sample(const Contender& contender) {
  Device& device = kernels_.device();
  if (!resident_in_place_) {
    LR_RETURN_IF_ERROR(MakeResident());
    LR_RETURN_IF_ERROR(device.Synchronize());
  }
  LR_ASSIGN_OR_RETURN(const Bindings bindings, Prepare(contender, kHugePoison));
  if (flush_ != nullptr) {
    LR_RETURN_IF_ERROR(kernels_.Run("sweep", Span{flush_.get()}, flush_bytes_ / 16, 0x5a3c96e1U));
  }
  const Alarm alarm(contender.deadline_seconds);
  return device.Time([&] { return contender.program->Queue(bindings); });
}

absl::Status Trial::CheckSampled(const Contender& contender) {
  absl::Status status = JudgeLastRun(contender).status();
  if (!absl::IsOutOfRange(status)) return status;
  return absl::OutOfRangeError("right at first, but wrong when timed: " +
                               std::string(status.message()));
}

}  // namespace landrace
