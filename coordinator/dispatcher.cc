#include "coordinator/dispatcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <utility>

#include "archive/content_hash.h"

namespace landrace {
namespace {

// Under the second within which a worker calls again.
constexpr std::chrono::milliseconds kLongestPoll(800);
constexpr std::chrono::milliseconds kServingSilence(2000);
constexpr int kMostLeasesPerCall = 256;

Instant Now() { return std::chrono::steady_clock::now(); }

uint64_t FreshEpoch() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>(1, uint64_t{1} << 62)(entropy);
}

absl::Status Closing() { return absl::UnavailableError("the coordinator is stopping"); }

const char* TargetLabel(proto::Target target) {
  return target == proto::TARGET_CUDA ? "CUDA" : "OpenCL";
}

}  // namespace

Dispatcher::Dispatcher(proto::Device required, Seconds lease_timeout)
    : table_(FreshEpoch(), lease_timeout), required_(std::move(required)) {}

absl::Status Dispatcher::Admit(const proto::Device& device) {
  if ((device.target() != proto::TARGET_CUDA && device.target() != proto::TARGET_OPENCL) ||
      device.name().empty()) {
    return absl::FailedPreconditionError("the worker names no device");
  }
  if (required_.target() != proto::TARGET_UNSPECIFIED && device.target() != required_.target()) {
    return absl::FailedPreconditionError(fmt::format("this run is for {}, and the worker has {}",
                                                     TargetLabel(required_.target()),
                                                     TargetLabel(device.target())));
  }
  if (!required_.name().empty() && device.name() != required_.name()) {
    return absl::FailedPreconditionError(fmt::format(
        "this run's times are from {}, and cannot be compared with times from the worker's {}",
        required_.name(), device.name()));
  }
  if (!device_) device_ = required_ = device;
  return absl::OkStatus();
}

absl::StatusOr<proto::JoinReply> Dispatcher::Join(const proto::JoinRequest& request) {
  if (request.protocol() != proto::PROTOCOL_CURRENT) {
    return absl::FailedPreconditionError(
        fmt::format("the worker speaks protocol {}, and the coordinator {}; use one landrace "
                    "version for both",
                    request.protocol(), static_cast<int>(proto::PROTOCOL_CURRENT)));
  }
  const std::lock_guard lock(mutex_);
  if (closed_) return Closing();
  LR_RETURN_IF_ERROR(Admit(request.device()));
  proto::JoinReply reply;
  reply.set_worker_id(table_.Join(request.device().card(), Now()));
  news_ = true;
  for_campaign_.notify_one();
  return reply;
}

absl::StatusOr<proto::TakeLeasesReply> Dispatcher::TakeLeases(
    const proto::TakeLeasesRequest& request) {
  const std::string& worker = request.worker_id();
  const std::vector<uint64_t> held(request.held().begin(), request.held().end());
  const int count = std::clamp(request.count(), 0, kMostLeasesPerCall);
  std::unique_lock lock(mutex_);
  proto::TakeLeasesReply reply;
  if (count > 0 && table_.Knows(worker) && table_.Heartbeat(worker, held, Now()).empty()) {
    const uint64_t cancellations = cancellations_;
    wanted_ += count;
    news_ = true;
    for_campaign_.notify_one();
    for_takers_.wait_for(lock, kLongestPoll, [&] {
      return table_.unheld() > 0 || cancellations_ != cancellations || dismissed_ || closed_;
    });
    wanted_ -= count;
  }
  if (dismissed_) {
    reply.set_finished(true);
    table_.Leave(worker);
    for_campaign_.notify_one();
    return reply;
  }
  if (closed_) return Closing();
  if (!table_.Knows(worker)) return absl::NotFoundError("unknown worker; join again");
  for (const uint64_t id : table_.Heartbeat(worker, held, Now())) reply.add_cancelled(id);
  for (proto::Lease& lease : table_.Take(worker, count, Now())) {
    *reply.add_leases() = std::move(lease);
  }
  return reply;
}

absl::StatusOr<proto::Workload> Dispatcher::GetWorkload(const proto::GetWorkloadRequest& request) {
  const std::lock_guard lock(mutex_);
  const auto found = workloads_.find(request.workload());
  if (found == workloads_.end()) return absl::NotFoundError("unknown workload");
  return found->second;
}

absl::Status Dispatcher::Report(const proto::ReportRequest& request) {
  const proto::Verdict verdict = request.result().verdict();
  if (!request.has_workload_error() &&
      (verdict == proto::VERDICT_UNSPECIFIED || !proto::Verdict_IsValid(verdict))) {
    return absl::InvalidArgumentError("the report has no verdict");
  }
  std::unique_lock lock(mutex_);
  if (closed_) return Closing();
  if (!table_.Issued(request.lease())) {
    return absl::NotFoundError("the lease is from another coordinator; join again");
  }
  if (const std::optional<Job> job = table_.Close(request.lease())) {
    answers_.push_back({*job, table_.CardOf(request.worker_id()), request});
    ++received_;
    for_campaign_.notify_one();
  }
  // A repeat waits too, as the first report may not be durable yet.
  const uint64_t ticket = received_;
  for_reporters_.wait(lock, [&] { return acknowledged_ >= ticket || closed_; });
  return acknowledged_ >= ticket ? absl::OkStatus() : Closing();
}

Mail Dispatcher::Collect(Seconds patience) {
  std::unique_lock lock(mutex_);
  for_campaign_.wait_for(lock, patience, [&] { return news_ || !answers_.empty(); });
  news_ = false;
  collected_ = received_;
  table_.Expire(Now());
  if (table_.unheld() > 0) for_takers_.notify_all();
  return {std::exchange(answers_, {}), device_, table_.WorkersHeardSince(Now() - kServingSilence)};
}

void Dispatcher::Acknowledge() {
  const std::lock_guard lock(mutex_);
  acknowledged_ = collected_;
  for_reporters_.notify_all();
}

std::string Dispatcher::Publish(const proto::Workload& workload) {
  std::string key = fmt::format("{:016x}", ContentHash(workload.SerializeAsString()));
  const std::lock_guard lock(mutex_);
  workloads_[key] = workload;
  return key;
}

void Dispatcher::Offer(const Job& job, const std::string& workload, proto::Request request) {
  proto::Lease lease;
  lease.set_workload(workload);
  *lease.mutable_request() = std::move(request);
  const std::lock_guard lock(mutex_);
  table_.Add(job, std::move(lease));
  for_takers_.notify_one();
}

void Dispatcher::CancelAll() {
  const std::lock_guard lock(mutex_);
  if (table_.open() == 0) return;
  table_.CancelAll();
  ++cancellations_;
  for_takers_.notify_all();
}

int Dispatcher::Demand() const {
  const std::lock_guard lock(mutex_);
  return std::max(wanted_ - table_.unheld(), 0);
}

int Dispatcher::Outstanding() const {
  const std::lock_guard lock(mutex_);
  return table_.open() + static_cast<int>(answers_.size());
}

bool Dispatcher::HasAnswers() const {
  const std::lock_guard lock(mutex_);
  return !answers_.empty();
}

void Dispatcher::Dismiss(Seconds patience) {
  std::unique_lock lock(mutex_);
  dismissed_ = true;
  for_takers_.notify_all();
  for_campaign_.wait_for(lock, patience, [&] { return table_.workers() == 0; });
}

void Dispatcher::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for_takers_.notify_all();
  for_reporters_.notify_all();
}

}  // namespace landrace
