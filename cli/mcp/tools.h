// The tools of `landrace mcp`. Each is a landrace command.
#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "cli/flags/invocation.h"

namespace landrace {

class McpTools {
 public:
  // The server's own flags are defaults. A kernel that comes as text is written to `scratch`.
  McpTools(const Invocation& server, std::filesystem::path scratch)
      : server_(server), scratch_(std::move(scratch)) {}

  static nlohmann::json List();
  static std::string Instructions();

  // NotFound for a tool that there is not, and InvalidArgument for a mistake in its arguments.
  absl::StatusOr<std::vector<std::string>> CommandFor(const std::string& tool,
                                                      const nlohmann::json& arguments);
  // The result of the tool whose command was given last.
  nlohmann::json ResultOf(int exit_status, const std::string& output, const std::string& errors);
  static nlohmann::json Failure(const std::string& message);

 private:
  absl::StatusOr<std::string> KernelFile(const nlohmann::json& arguments) const;
  std::string RunFor(const nlohmann::json& arguments) const;

  const Invocation& server_;
  const std::filesystem::path scratch_;
  std::map<std::string, std::string> runs_;  // Those made here, by their task file and dims.
  std::string run_key_;                      // Of the command that may be making one.
};

}  // namespace landrace
