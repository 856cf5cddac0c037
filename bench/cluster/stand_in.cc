#include "bench/cluster/stand_in.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <utility>

#include "archive/content_hash.h"
#include "tests/fake_devices.h"
#include "workers/fleet/dial.h"

namespace landrace {
namespace {

// As a real worker on 16 cores.
constexpr int kLeasesAhead = 19;
constexpr double kHeartbeatSeconds = 0.4;
constexpr double kCompileSeconds = 0.1;

proto::Timing TimingAround(double ms) {
  proto::Timing timing;
  timing.set_ms(ms);
  timing.set_low_ms(ms * 0.995);
  timing.set_high_ms(ms * 1.005);
  timing.set_samples(20);
  return timing;
}

// The time and the cell follow from the source. The last digits tell two evaluations apart.
proto::Result StandInResult(const proto::Request& request, double seconds) {
  static std::mt19937_64 jitter(std::random_device{}());
  const uint64_t hash = SourceHash(request.kernel());
  proto::Result result;
  result.set_verdict(proto::VERDICT_CORRECT);
  *result.mutable_timing() = TimingAround(1 + static_cast<double>(hash % 1009) / 1009 +
                                          std::uniform_real_distribution<>(0, 1e-4)(jitter));
  *result.mutable_anchor() = TimingAround(10);
  proto::Features& features = *result.mutable_features();
  features.set_launches(1 + static_cast<int>(hash >> 20 & 1));
  features.set_widest_access_elements(1 << (hash >> 21 & 2));
  features.set_block_barriers((hash >> 23 & 1) != 0);
  features.set_warp_primitives((hash >> 24 & 1) != 0);
  features.set_work_per_thread(1 << (hash >> 25 & 7));
  features.set_binary_hash(hash);
  result.set_all_families(true);
  result.set_confirmed(request.purpose() == proto::PURPOSE_CONFIRM);
  result.set_compile_seconds(std::min(kCompileSeconds, 4 * seconds + 0.004));
  result.set_device_seconds(seconds);
  return result;
}

std::chrono::system_clock::time_point SecondsFromNow(double seconds) {
  return std::chrono::system_clock::now() + std::chrono::microseconds(std::llround(seconds * 1e6));
}

}  // namespace

StandIn::StandIn(Troupe& troupe, int number) : troupe_(troupe) {
  self_.set_protocol(proto::PROTOCOL_CURRENT);
  self_.set_host("stand-in");
  *self_.mutable_device() = FakeHopper();
  self_.mutable_device()->set_card(std::to_string(number));
}

void StandIn::After(double seconds, Troupe::Step step) {
  troupe_.timers.emplace(SecondsFromNow(seconds), [this, step = std::move(step)] {
    if (!ended_) step();
  });
}

void StandIn::End(const absl::Status& why) {
  troupe_.refusal.Update(why);
  if (!std::exchange(ended_, true)) ++troupe_.ended;
}

void StandIn::FollowRoute() {
  const absl::StatusOr<Endpoint> found = FindEndpoint(troupe_.route);
  if (absl::IsUnavailable(found.status())) return;
  if (!found.ok()) return End(found.status());
  if (stub_ != nullptr && *found == endpoint_) return;
  endpoint_ = *found;
  const auto channel = Dial(endpoint_);
  if (!channel.ok()) return End(channel.status());
  stub_ = proto::Coordinator::NewStub(*channel);
}

template <typename Request, typename Reply>
void StandIn::Call(Method<Request, Reply> method, const Request& request,
                   std::function<void(const Reply*)> then) {
  struct Exchange {
    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientAsyncResponseReader<Reply>> reader;
    Reply reply;
    grpc::Status status;
  };
  const auto again = [this, method, request, then] {
    FollowRoute();
    Call(method, request, then);
  };
  if (stub_ == nullptr) return After(0.05, again);
  const auto call = std::make_shared<Exchange>();
  call->context.set_deadline(SecondsFromNow(15));
  call->reader = (*stub_.*method)(&call->context, request, &troupe_.queue);
  call->reader->Finish(&call->reply, &call->status, new Troupe::Step([this, call, again, then] {
    const grpc::StatusCode code = call->status.error_code();
    if (ended_) return;
    if (code == grpc::OK) return then(&call->reply);
    if (code == grpc::NOT_FOUND || code == grpc::ABORTED) return then(nullptr);
    if (code == grpc::DEADLINE_EXCEEDED) stub_ = nullptr;
    if (code == grpc::UNAVAILABLE || code == grpc::DEADLINE_EXCEEDED || code == grpc::CANCELLED) {
      return After(0.05, again);
    }
    End(ExplainCall(endpoint_, call->status));
  }));
}

void StandIn::Join() {
  polling_ = true;
  Call<proto::JoinRequest, proto::JoinReply>(&Stub::AsyncJoin, self_, [this](const auto* reply) {
    if (reply == nullptr) return Join();
    if (id_.empty()) {
      ++troupe_.joined;
    } else {
      ++troupe_.rejoins;
    }
    id_ = reply->worker_id();
    polling_ = false;
    Poll();
  });
}

void StandIn::Poll() {
  if (std::exchange(polling_, true)) return;
  proto::TakeLeasesRequest request;
  request.set_worker_id(id_);
  request.set_count(kLeasesAhead - static_cast<int>(waiting_.size()));
  for (const proto::Lease& lease : waiting_) request.add_held(lease.id());
  if (on_device_ != 0) request.add_held(on_device_);
  for (const Measured& measured : measured_) request.add_held(measured.lease.id());
  Call<proto::TakeLeasesRequest, proto::TakeLeasesReply>(
      &Stub::AsyncTakeLeases, request, [this](const auto* reply) {
        if (reply == nullptr) return Join();
        if (reply->finished()) return End(absl::OkStatus());
        std::erase_if(waiting_, [&](const proto::Lease& lease) {
          return std::count(reply->cancelled().begin(), reply->cancelled().end(), lease.id()) > 0;
        });
        waiting_.insert(waiting_.end(), reply->leases().begin(), reply->leases().end());
        Measure();
        polling_ = false;
        if (waiting_.size() < kLeasesAhead) return Poll();
        After(kHeartbeatSeconds, [this] { Poll(); });
      });
}

void StandIn::Fetch(const proto::GetWorkloadRequest& request, const std::string& bytes) {
  fetching_ = true;
  Call<proto::GetWorkloadRequest, proto::WorkloadChunk>(
      &Stub::AsyncGetWorkloadChunk, request, [this, request, bytes](const auto* chunk) {
        if (chunk != nullptr && bytes.size() + chunk->data().size() < chunk->total_bytes()) {
          proto::GetWorkloadRequest next = request;
          next.set_offset(bytes.size() + chunk->data().size());
          return Fetch(next, bytes + chunk->data());
        }
        proto::Workload workload;
        if (chunk != nullptr && workload.ParseFromString(bytes + chunk->data())) {
          task_names_[request.workload()] = workload.task().name();
        } else {
          std::erase_if(waiting_,
                        [&](const auto& lease) { return lease.workload() == request.workload(); });
        }
        fetching_ = false;
        Measure();
      });
}

void StandIn::Measure() {
  if (on_device_ != 0 || fetching_ || waiting_.empty()) return;
  if (!task_names_.contains(waiting_.front().workload())) {
    proto::GetWorkloadRequest request;
    request.set_workload(waiting_.front().workload());
    return Fetch(request, "");
  }
  const auto lease = std::make_shared<proto::Lease>(std::move(waiting_.front()));
  waiting_.pop_front();
  on_device_ = lease->id();
  After(troupe_.seconds_each, [this, lease] {
    proto::Result result = StandInResult(lease->request(), troupe_.seconds_each);
    measured_.push_back({std::move(*lease), std::move(result)});
    on_device_ = 0;
    Measure();
    Report();
    Poll();
  });
}

void StandIn::Report() {
  if (measured_.empty() || std::exchange(reporting_, true)) return;
  proto::ReportRequest request;
  request.set_worker_id(id_);
  request.set_lease(measured_.front().lease.id());
  *request.mutable_result() = measured_.front().result;
  const auto sent = std::chrono::steady_clock::now();
  Call<proto::ReportRequest, proto::ReportReply>(
      &Stub::AsyncReport, request, [this, sent](const auto* reply) {
        const Measured& done = measured_.front();
        if (reply != nullptr && reply->stored()) {
          ++troupe_.acknowledged;
          troupe_.busy_seconds += troupe_.seconds_each;
          troupe_.report_seconds +=
              std::chrono::duration<double>(std::chrono::steady_clock::now() - sent).count();
          if (troupe_.acks != nullptr && done.lease.request().purpose() == proto::PURPOSE_SEARCH) {
            fmt::print(troupe_.acks, "{} {} {}\n", task_names_[done.lease.workload()],
                       SourceHash(done.lease.request().kernel()), done.result.timing().ms());
            std::fflush(troupe_.acks);
          }
        }
        measured_.pop_front();
        reporting_ = false;
        Report();
      });
}

}  // namespace landrace
