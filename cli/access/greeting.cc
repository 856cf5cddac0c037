#include "cli/access/greeting.h"

#include <fmt/format.h>
#include <grpcpp/channel.h>

#include <chrono>

#include "workers/fleet/dial.h"

namespace landrace {

absl::Status AwaitGreeting(const Endpoint& endpoint) {
  // Longer than a resolver waits for one dead name server.
  constexpr std::chrono::seconds kPatience(6);
  LR_ASSIGN_OR_RETURN(const std::shared_ptr<grpc::Channel> channel, Dial(endpoint));
  const auto deadline = std::chrono::system_clock::now() + kPatience;
  while (true) {
    const grpc_connectivity_state state = channel->GetState(/*try_to_connect=*/true);
    if (state != GRPC_CHANNEL_IDLE && state != GRPC_CHANNEL_CONNECTING) return absl::OkStatus();
    if (!channel->WaitForStateChange(state, deadline)) {
      return absl::UnavailableError(
          fmt::format("cannot reach the coordinator at {}: it gave no answer in {} s",
                      endpoint.address, kPatience.count()));
    }
  }
}

}  // namespace landrace
