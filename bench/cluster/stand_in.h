// A worker that makes a real worker's calls, and replaces its compilers and its device with a wait
// and a made-up result. Any number of them share one thread.
#pragma once

#include <grpcpp/grpcpp.h>

#include <chrono>
#include <cstdio>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "proto/coordinator.grpc.pb.h"
#include "workers/fleet/access.h"

namespace landrace {

// What the stand-ins of one process share.
struct Troupe {
  // A tag of the queue is a new one of these.
  using Step = std::function<void()>;

  Route route;
  double seconds_each = 1;
  std::FILE* acks = nullptr;
  grpc::CompletionQueue queue;
  // gRPC's alarms would each wake another thread, on the cores that the coordinator needs.
  std::multimap<std::chrono::system_clock::time_point, Step> timers;

  int joined = 0;  // Those that have ever.
  int ended = 0;
  absl::Status refusal;
  int64_t rejoins = 0;
  int64_t acknowledged = 0;
  double busy_seconds = 0;  // On leases whose results were acknowledged.
  double report_seconds = 0;
};

class StandIn {
 public:
  StandIn(Troupe& troupe, int number);
  void Join();

 private:
  using Stub = proto::Coordinator::Stub;
  struct Measured {
    proto::Lease lease;
    proto::Result result;
  };

  template <typename Request, typename Reply>
  using Method = std::unique_ptr<grpc::ClientAsyncResponseReader<Reply>> (Stub::*)(
      grpc::ClientContext*, const Request&, grpc::CompletionQueue*);
  // It retries while the coordinator is out of reach. `then` gets no reply for NOT_FOUND or
  // ABORTED.
  template <typename Request, typename Reply>
  void Call(Method<Request, Reply> method, const Request& request,
            std::function<void(const Reply*)> then);
  void After(double seconds, Troupe::Step step);
  void FollowRoute();
  void End(const absl::Status& why);

  void Poll();
  void Measure();
  void Fetch(const proto::GetWorkloadRequest& request, const std::string& bytes);
  void Report();

  Troupe& troupe_;
  proto::JoinRequest self_;
  Endpoint endpoint_;
  std::shared_ptr<Stub> stub_;
  std::string id_;
  std::map<std::string, std::string> task_names_;  // By workload.
  std::deque<proto::Lease> waiting_;
  uint64_t on_device_ = 0;
  std::deque<Measured> measured_;
  bool polling_ = false;
  bool fetching_ = false;
  bool reporting_ = false;
  bool ended_ = false;
};

}  // namespace landrace
