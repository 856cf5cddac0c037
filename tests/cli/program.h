// Runs the real `landrace`, which lies beside the test's own executable.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace landrace {
// The generator has a Program too, and two classes of one name would share their destructor.
inline namespace child_process {

struct Ending {
  int status = 0;  // 128 + N after signal N.
  std::string out;
  std::string err;
};

class Program {
 public:
  Program(const std::filesystem::path& working_folder, std::vector<std::string> arguments);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  Ending Wait();
  void Signal(int signal) const;
  // Waits for a line on standard error with this start, and gives the rest of it.
  std::string AwaitLine(const std::string& start) const;
  std::vector<pid_t> Children() const;

 private:
  pid_t process_ = 0;
  int out_;
  int err_;
};

// False for one that has ended, reaped or not.
bool IsRunning(pid_t process);

}  // namespace child_process
}  // namespace landrace
