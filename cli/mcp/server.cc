// JSON-RPC, a message to a line. Tools run one at a time, so that none disturbs another's timings.
#include <poll.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <deque>
#include <nlohmann/json.hpp>

#include "archive/files.h"
#include "cli/flags/flag_values.h"
#include "cli/mcp/agent_commands.h"
#include "cli/mcp/child_command.h"
#include "cli/mcp/tools.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "llm/http_chat.h"

namespace landrace {
namespace {

constexpr std::array<const char*, 4> kMcpVersions = {"2024-11-05", "2025-03-26", "2025-06-18",
                                                     "2025-11-25"};

enum RpcError {
  kRpcParseError = -32700,
  kRpcBadRequest = -32600,
  kRpcNoMethod = -32601,
  kRpcBadParams = -32602
};

void SendRpc(nlohmann::json message) {
  message["jsonrpc"] = "2.0";
  Print(message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
  std::fflush(stdout);
}

void SendRpcResult(const nlohmann::json& id, const nlohmann::json& result) {
  SendRpc({{"id", id}, {"result", result}});
}

void SendRpcError(const nlohmann::json& id, RpcError code, const std::string& message) {
  SendRpc({{"id", id}, {"error", {{"code", code}, {"message", message}}}});
}

nlohmann::json McpGreeting(const std::string& version) {
  const bool known =
      std::find(kMcpVersions.begin(), kMcpVersions.end(), version) != kMcpVersions.end();
  return {{"protocolVersion", known ? version : kMcpVersions.back()},
          {"capabilities", {{"tools", nlohmann::json::object()}}},
          {"serverInfo", {{"name", "landrace"}, {"version", LANDRACE_VERSION}}},
          {"instructions", McpTools::Instructions()}};
}

// Discarded if it is not JSON, or is nested too deeply to be copied.
nlohmann::json ParseRpc(const std::string& line) {
  constexpr int kDeepest = 64;
  bool too_deep = false;
  const auto watch = [&](int depth, nlohmann::json::parse_event_t /*event*/,
                         nlohmann::json& /*value*/) {
    too_deep |= depth > kDeepest;
    return true;
  };
  nlohmann::json message = nlohmann::json::parse(line, watch, false);
  if (too_deep) return nlohmann::json::value_t::discarded;
  return message;
}

class McpServer {
 public:
  McpServer(const Invocation& invocation, const std::filesystem::path& scratch)
      : scratch_(scratch), tools_(invocation, scratch) {}

  // Until the input has ended and all that it asked for is answered.
  void Serve() {
    while ((reading_ || !calls_.empty()) && !Interrupted() && std::ferror(stdout) == 0) {
      pollfd input = {.fd = reading_ ? STDIN_FILENO : -1, .events = POLLIN};
      if (poll(&input, 1, calls_.empty() ? 250 : 20) > 0) ReadInput();
      if (child_ != nullptr) WatchChild();
      while (child_ == nullptr && !calls_.empty()) StartCall();
    }
  }

 private:
  void ReadInput() {
    std::array<char, 1 << 16> bytes{};
    const ssize_t count = read(STDIN_FILENO, bytes.data(), bytes.size());
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) return;
    reading_ = count > 0;
    for (const char c : reading_ ? std::string_view(bytes.data(), count) : "\n") {
      if (c != '\n') {
        line_ += c;
      } else if (const std::string line = std::exchange(line_, "");
                 line.find_first_not_of(" \t\r") != std::string::npos) {
        Handle(ParseRpc(line));
      }
    }
  }

  void Handle(const nlohmann::json& message) {
    if (message.is_discarded())
      return SendRpcError(nullptr, kRpcParseError, "the line is not JSON");
    const nlohmann::json& id = MemberOf(message, "id");
    const nlohmann::json& params = MemberOf(message, "params");
    const std::string method = TextMember(message, "method");
    if (method.empty()) {
      if (message.contains("result") || message.contains("error")) return;
      return SendRpcError(id, kRpcBadRequest, "a request is one object, with a method");
    }
    if (method == "notifications/cancelled") return Cancel(MemberOf(params, "requestId"));
    if (id.is_null()) return;
    if (method == "initialize")
      return SendRpcResult(id, McpGreeting(TextMember(params, "protocolVersion")));
    if (method == "ping") return SendRpcResult(id, nlohmann::json::object());
    if (method == "tools/list") return SendRpcResult(id, {{"tools", McpTools::List()}});
    if (method == "tools/call") return calls_.push_back(message);
    SendRpcError(id, kRpcNoMethod, "there is no method " + method);
  }

  void Cancel(const nlohmann::json& id) {
    if (!calls_.empty() && calls_.front()["id"] == id) child_.reset();
    std::erase_if(calls_, [&](const nlohmann::json& call) { return call["id"] == id; });
  }

  void StartCall() {
    const nlohmann::json& params = MemberOf(calls_.front(), "params");
    const nlohmann::json& arguments = MemberOf(params, "arguments");
    const auto words = tools_.CommandFor(
        TextMember(params, "name"), arguments.is_null() ? nlohmann::json::object() : arguments);
    auto child = words.ok() ? ChildCommand::Start(*words, scratch_) : words.status();
    if (child.ok()) {
      child_ = *std::move(child);
      started_ = std::chrono::steady_clock::now();
      seconds_told_ = 0;
      return;
    }
    const std::string why(child.status().message());
    if (absl::IsNotFound(child.status())) {
      SendRpcError(calls_.front()["id"], kRpcBadParams, why);
    } else {
      SendRpcResult(calls_.front()["id"], McpTools::Failure(why));
    }
    calls_.pop_front();
  }

  void WatchChild() {
    if (const std::optional<int> status = child_->Poll()) {
      SendRpcResult(calls_.front()["id"],
                    tools_.ResultOf(*status, child_->Output(), child_->Errors()));
      child_.reset();
      return calls_.pop_front();
    }
    // Clients take progress as a reason to keep waiting.
    const nlohmann::json& token =
        MemberOf(MemberOf(calls_.front()["params"], "_meta"), "progressToken");
    const int64_t seconds = (std::chrono::steady_clock::now() - started_) / std::chrono::seconds(1);
    if (token.is_null() || std::exchange(seconds_told_, seconds) == seconds) return;
    SendRpc({{"method", "notifications/progress"},
             {"params", {{"progressToken", token}, {"progress", seconds}}}});
  }

  const std::filesystem::path scratch_;
  McpTools tools_;
  std::string line_;
  bool reading_ = true;
  std::deque<nlohmann::json> calls_;  // The first is the child's, if there is one.
  std::unique_ptr<ChildCommand> child_;
  std::chrono::steady_clock::time_point started_;
  int64_t seconds_told_ = 0;
};

}  // namespace

Exit McpCommand(const Invocation& invocation) {
  WindUpOnInterrupt();
  LR_RETURN_IF_ERROR(ReadTarget(invocation.search.target).status());
  LR_ASSIGN_OR_RETURN(const auto scratch, PrivateFolder::Create());
  McpServer(invocation, scratch->path()).Serve();
  return Interrupted() ? kExitInterrupted : kExitDone;
}

}  // namespace landrace
