// A worker without a device, which speaks to a coordinator over real gRPC.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "proto/coordinator.pb.h"
#include "task/status.h"
#include "tests/fake_devices.h"

namespace landrace {

// A made-up time of 1 to 2 ms that depends on the source alone, against an anchor of 10 ms.
proto::Result FakeResult(const proto::Request& request);

class FakeWorker {
 public:
  explicit FakeWorker(const std::string& address);
  ~FakeWorker();

  absl::Status Join(const proto::Device& device = FakeDevice(),
                    int protocol = proto::PROTOCOL_CURRENT);
  absl::StatusOr<proto::TakeLeasesReply> Take(int count, const std::vector<uint64_t>& held = {});
  // Calls until it gets one.
  proto::Lease TakeOne();
  absl::StatusOr<proto::Workload> GetWorkload(const std::string& key);
  absl::Status Report(uint64_t lease, const proto::Result& result);
  absl::Status ReportWorkloadError(uint64_t lease, const std::string& error);

  // Answers every lease until the coordinator is finished. Returns the requests, in order.
  std::vector<proto::Request> Serve(
      const std::function<proto::Result(const proto::Request&)>& evaluate = FakeResult);

 private:
  struct Connection;
  absl::Status Send(proto::ReportRequest request, uint64_t lease);

  std::unique_ptr<Connection> connection_;
  std::string id_;
};

}  // namespace landrace
