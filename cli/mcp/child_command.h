// Another landrace process. Whatever it prints, or however it ends, the server's streams are safe.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "task/status.h"

namespace landrace {

class ChildCommand {
 public:
  // It has no input, and its output goes to files in `folder`.
  static absl::StatusOr<std::unique_ptr<ChildCommand>> Start(std::vector<std::string> words,
                                                             const std::filesystem::path& folder);
  ChildCommand(pid_t process, std::filesystem::path folder)
      : process_(process), folder_(std::move(folder)) {}
  ChildCommand(const ChildCommand&) = delete;
  ChildCommand& operator=(const ChildCommand&) = delete;
  // Interrupts it, and waits for it to wind up.
  ~ChildCommand();

  // Its exit status once it has ended: 128 and more for a signal.
  std::optional<int> Poll();
  std::string Output() const;
  std::string Errors() const;

 private:
  pid_t process_;  // 0 once it has ended.
  std::filesystem::path folder_;
};

}  // namespace landrace
