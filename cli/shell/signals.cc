#include "cli/shell/signals.h"

#include <unistd.h>

#include <csignal>

#include "cli/shell/exit_status.h"

namespace landrace {
namespace {

constexpr unsigned kSecondsToWindUp = 8;
// Slurm sends SIGKILL 30 s after SIGTERM.
constexpr unsigned kSecondsToDrain = 25;

std::atomic<bool> interrupted = false;
std::string parting_text;

void ExitNow(int /*signal*/) {
  [[maybe_unused]] const ssize_t written =
      write(STDOUT_FILENO, parting_text.data(), parting_text.size());
  _exit(kExitInterrupted);
}

void NoteInterrupt(int signal) {
  if (!interrupted.exchange(true)) alarm(signal == SIGTERM ? kSecondsToDrain : kSecondsToWindUp);
}

void OnInterrupt(void (*handler)(int)) {
  std::signal(SIGINT, handler);
  std::signal(SIGTERM, handler);
  // nohup's choice stands.
  if (std::signal(SIGHUP, handler) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
}

}  // namespace

void SurviveClosedPipes() { std::signal(SIGPIPE, SIG_IGN); }

void WindUpOnInterrupt() {
  std::signal(SIGALRM, ExitNow);
  OnInterrupt(NoteInterrupt);
}

const std::atomic<bool>& Interrupted() { return interrupted; }

void ExitOnInterrupt(const std::string& last_words) {
  parting_text = last_words;
  OnInterrupt(ExitNow);
}

}  // namespace landrace
