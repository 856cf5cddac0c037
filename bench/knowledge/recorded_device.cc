#include "bench/knowledge/recorded_device.h"

#include <fmt/format.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/util/delimited_message_util.h>

#include "archive/content_hash.h"
#include "archive/fitness.h"
#include "workers/fleet/child_worker.h"

namespace landrace {
namespace {

// Results are taken in order, so one kernel that a compiler unrolls for a minute holds up a search.
constexpr Deadlines kBenchDeadlines{.compile_seconds = 10};

}  // namespace

absl::StatusOr<std::unique_ptr<RecordedDevice>> RecordedDevice::Open(
    const std::filesystem::path& file, Unrecorded unrecorded) {
  auto recorded = std::make_unique<RecordedDevice>();
  recorded->unrecorded_ = unrecorded;
  const int64_t whole_bytes = recorded->Read(file);
  const bool is_new = recorded->device_.name().empty();
  std::error_code error;
  const bool has_bytes = !std::filesystem::is_empty(file, error) && !error;
  if (is_new && (has_bytes || unrecorded != Unrecorded::kMeasure)) {
    return absl::InvalidArgumentError(file.string() + " holds no recordings");
  }
  if (unrecorded != Unrecorded::kMeasure) return recorded;
  for (int lane = 0; lane < kBenchLanes; ++lane) {
    LR_ASSIGN_OR_RETURN(recorded->stations_.emplace_back(),
                        Station::Open(recorded->device_.target(), kBenchDeadlines, nullptr));
  }
  if (!is_new && recorded->device_.name() != recorded->stations_[0]->device().name()) {
    return absl::InvalidArgumentError(file.string() + " was recorded on " +
                                      recorded->device_.name());
  }
  recorded->compilers_.emplace(UsableCores());
  recorded->file_.open(file, std::ios::binary | std::ios::app);
  std::filesystem::resize_file(file, whole_bytes, error);
  if (!recorded->file_ || error) return absl::InvalidArgumentError("cannot write " + file.string());
  if (!is_new) return recorded;
  recorded->device_ = recorded->stations_[0]->device();
  LR_ASSIGN_OR_RETURN(*recorded->device_.mutable_ceilings(),
                      recorded->stations_[0]->MeasureCeilings());
  proto::Event event;
  *event.mutable_binding()->mutable_device() = recorded->device_;
  LR_RETURN_IF_ERROR(recorded->Append(event));
  return recorded;
}

// The file is a binding, and then results whose id is a source's hash. Their card is a workload's
// key, followed by the ledger's name if it has one.
int64_t RecordedDevice::Read(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  google::protobuf::io::IstreamInputStream input(&stream);
  int64_t whole_bytes = 0;
  for (proto::Event event;
       google::protobuf::util::ParseDelimitedFromZeroCopyStream(&event, &input, nullptr);
       event.Clear()) {
    whole_bytes = input.ByteCount();
    if (event.has_binding()) device_ = event.binding().device();
    if (!event.has_result()) continue;
    proto::Outcome& outcome = *event.mutable_result();
    Note(outcome.card(), *outcome.mutable_result());
    cards_[outcome.card()].by_source[outcome.id()] = AlreadyMeasured(outcome.result());
  }
  return whole_bytes;
}

absl::Status RecordedDevice::Append(const proto::Event& event) {
  google::protobuf::util::SerializeDelimitedToOstream(event, &file_);
  return file_.flush() ? absl::OkStatus() : absl::UnavailableError("cannot write the recordings");
}

void RecordedDevice::Note(const std::string& card, proto::Result& result) {
  if (result.verdict() != proto::VERDICT_CORRECT) return;
  Recordings& recordings = cards_[card];
  if (!IsTime(recordings.anchor)) recordings.anchor = result.anchor();
  *result.mutable_anchor() = recordings.anchor;
  if (recordings.best_ms == 0 || result.timing().ms() < recordings.best_ms) {
    recordings.best_ms = result.timing().ms();
  }
}

void RecordedDevice::Assign(const Workload& workload, int lane) {
  const std::lock_guard lock(mutex_);
  lanes_[workload.key] = lane;
  binaries_[lane].clear();
}

double RecordedDevice::BestKnownMs(const Workload& workload) {
  const std::lock_guard lock(mutex_);
  return cards_[workload.key].best_ms;
}

Measured RecordedDevice::Measure(const Workload& workload, const proto::Kernel& kernel,
                                 const std::string& ledger) {
  const std::string card = ledger.empty() ? workload.key : workload.key + " " + ledger;
  const uint64_t source = SourceHash(kernel);
  const std::lock_guard lock(mutex_);
  Measured& measured = cards_[card].by_source[source];
  if (measured.valid()) return measured;
  if (unrecorded_ == Unrecorded::kError) {
    return measured = AlreadyMeasured(absl::NotFoundError("not all of its kernels are recorded"));
  }
  if (unrecorded_ == Unrecorded::kRefuse) {
    ++refused_;
    proto::Result refusal;
    refusal.set_verdict(proto::VERDICT_REFUSED);
    return measured = AlreadyMeasured(refusal);
  }
  proto::Event event;
  event.mutable_result()->set_id(static_cast<int64_t>(source));
  event.mutable_result()->set_card(card);
  const int lane = lanes_[workload.key];
  const std::shared_ptr<Compilation> compilation = CompileOnce(lane, workload, kernel);
  const auto promise = std::make_shared<std::promise<absl::StatusOr<proto::Result>>>();
  const auto measure = [=, this, &workload] {
    promise->set_value(MeasureNow(*stations_[lane], workload, *compilation->compiled, event));
  };
  measured = promise->get_future();
  if (compilation->compiled) {
    measurer_.Post(measure);
  } else {
    compilation->waiting.emplace_back(measure);
  }
  return measured;
}

std::shared_ptr<RecordedDevice::Compilation> RecordedDevice::CompileOnce(
    int lane, const Workload& workload, const proto::Kernel& kernel) {
  std::shared_ptr<Compilation>& compilation = binaries_[lane][{workload.key, SourceHash(kernel)}];
  if (compilation != nullptr) return compilation;
  compilation = std::make_shared<Compilation>();
  compilers_->Post([this, lane, &workload, kernel, compilation] {
    absl::StatusOr<Compiled> compiled = stations_[lane]->Compile(workload.task, kernel, nullptr);
    const std::lock_guard lock(mutex_);
    compilation->compiled = std::move(compiled);
    for (auto& measure : std::exchange(compilation->waiting, {}))
      measurer_.Post(std::move(measure));
  });
  return compilation;
}

// `event` is the record, but for its result.
absl::StatusOr<proto::Result> RecordedDevice::MeasureNow(Station& station, const Workload& workload,
                                                         const absl::StatusOr<Compiled>& compiled,
                                                         proto::Event event) {
  LR_RETURN_IF_ERROR(compiled.status());
  proto::Request request;
  request.set_purpose(proto::PURPOSE_SEARCH);
  request.set_seed(workload.seed + 1);
  LR_ASSIGN_OR_RETURN(proto::Result result, station.Evaluate(workload, *compiled, request));

  const std::lock_guard lock(mutex_);
  if (result.verdict() != proto::VERDICT_CORRECT) {
    fmt::print(stderr, "{}: {}: {:.300}\n", workload.key, proto::Verdict_Name(result.verdict()),
               result.reason());
  }
  Note(event.result().card(), result);
  *event.mutable_result()->mutable_result() = result;
  LR_RETURN_IF_ERROR(Append(event));
  return result;
}

}  // namespace landrace
