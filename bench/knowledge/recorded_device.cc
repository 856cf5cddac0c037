#include "bench/knowledge/recorded_device.h"

#include <fmt/format.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/util/delimited_message_util.h>

#include <algorithm>
#include <thread>

#include "archive/content_hash.h"
#include "archive/fitness.h"

namespace landrace {
namespace {

Measured AlreadyMeasured(const proto::Result& result) {
  std::promise<absl::StatusOr<proto::Result>> promise;
  promise.set_value(result);
  return promise.get_future();
}

}  // namespace

absl::StatusOr<std::unique_ptr<RecordedDevice>> RecordedDevice::Open(
    const std::filesystem::path& file, bool replay_only) {
  auto recorded = std::make_unique<RecordedDevice>();
  recorded->Read(file);
  const bool is_new = recorded->device_.name().empty();
  if (replay_only) {
    if (is_new) return absl::InvalidArgumentError(file.string() + " holds no recordings");
    return recorded;
  }
  for (int lane = 0; lane < kBenchLanes; ++lane) {
    LR_ASSIGN_OR_RETURN(recorded->stations_.emplace_back(),
                        Station::Open(recorded->device_.target(), {}, nullptr));
  }
  recorded->compilers_.release(std::max(1U, std::thread::hardware_concurrency()));
  recorded->file_.open(file, std::ios::binary | std::ios::app);
  if (!recorded->file_) return absl::InvalidArgumentError("cannot write " + file.string());
  if (!is_new) {
    if (recorded->device_.name() == recorded->stations_[0]->device().name()) return recorded;
    return absl::InvalidArgumentError(file.string() + " was recorded on " +
                                      recorded->device_.name());
  }
  recorded->device_ = recorded->stations_[0]->device();
  LR_ASSIGN_OR_RETURN(*recorded->device_.mutable_ceilings(),
                      recorded->stations_[0]->MeasureCeilings());
  proto::Event event;
  *event.mutable_binding()->mutable_device() = recorded->device_;
  recorded->Append(event);
  return recorded;
}

// The file is a binding, and then results whose id is a source's hash and whose card is a workload.
void RecordedDevice::Read(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  google::protobuf::io::IstreamInputStream input(&stream);
  for (proto::Event event;
       google::protobuf::util::ParseDelimitedFromZeroCopyStream(&event, &input, nullptr);
       event.Clear()) {
    if (event.has_binding()) device_ = event.binding().device();
    if (!event.has_result()) continue;
    proto::Outcome& outcome = *event.mutable_result();
    Note(outcome.card(), *outcome.mutable_result());
    workloads_[outcome.card()].by_source[outcome.id()] = AlreadyMeasured(outcome.result());
  }
}

void RecordedDevice::Append(const proto::Event& event) {
  google::protobuf::util::SerializeDelimitedToOstream(event, &file_);
  file_.flush();
}

void RecordedDevice::Note(const std::string& workload, proto::Result& result) {
  if (result.verdict() != proto::VERDICT_CORRECT) return;
  Recordings& recordings = workloads_[workload];
  if (!IsTime(recordings.anchor)) recordings.anchor = result.anchor();
  *result.mutable_anchor() = recordings.anchor;
  if (recordings.best_ms == 0 || result.timing().ms() < recordings.best_ms) {
    recordings.best_ms = result.timing().ms();
  }
}

void RecordedDevice::Assign(const Workload& workload, int lane) {
  const std::lock_guard lock(mutex_);
  workloads_[workload.key].lane = lane;
}

double RecordedDevice::BestKnownMs(const Workload& workload) {
  const std::lock_guard lock(mutex_);
  return workloads_[workload.key].best_ms;
}

Measured RecordedDevice::Measure(const Workload& workload, const proto::Kernel& kernel) {
  const std::lock_guard lock(mutex_);
  Measured& measured = workloads_[workload.key].by_source[SourceHash(kernel)];
  if (measured.valid()) return measured;
  if (!stations_.empty()) {
    Station& station = *stations_[workloads_[workload.key].lane];
    return measured = std::async(std::launch::async, [this, &station, &workload, kernel] {
             return MeasureNow(station, workload, kernel);
           });
  }
  ++unrecorded_;
  proto::Result refusal;
  refusal.set_verdict(proto::VERDICT_REFUSED);
  return measured = AlreadyMeasured(refusal);
}

absl::StatusOr<proto::Result> RecordedDevice::MeasureNow(Station& station, const Workload& workload,
                                                         const proto::Kernel& kernel) {
  compilers_.acquire();
  const absl::StatusOr<Compiled> compiled = station.Compile(workload.task, kernel, nullptr);
  compilers_.release();
  LR_RETURN_IF_ERROR(compiled.status());
  proto::Request request;
  request.set_purpose(proto::PURPOSE_SEARCH);
  request.set_seed(workload.seed + 1);
  std::unique_lock turn(station_mutex_);
  LR_ASSIGN_OR_RETURN(proto::Result result, station.Evaluate(workload, *compiled, request));
  turn.unlock();

  const std::lock_guard lock(mutex_);
  if (result.verdict() != proto::VERDICT_CORRECT) {
    fmt::print(stderr, "{}: {}: {:.300}\n", workload.key, proto::Verdict_Name(result.verdict()),
               result.reason());
  }
  Note(workload.key, result);
  proto::Event event;
  event.mutable_result()->set_id(static_cast<int64_t>(SourceHash(kernel)));
  event.mutable_result()->set_card(workload.key);
  *event.mutable_result()->mutable_result() = result;
  Append(event);
  return result;
}

}  // namespace landrace
