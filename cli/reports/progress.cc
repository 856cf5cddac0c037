#include "cli/reports/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "archive/fitness.h"
#include "cli/shell/words.h"
#include "coordinator/finals.h"

namespace landrace {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";
// Without wrapping, a line longer than the terminal can still be erased.
constexpr const char* kWrapOff = "\x1b[?7l";
constexpr const char* kWrapOn = "\x1b[?7h";

// Nothing has colour, so NO_COLOR is taken to ask for no escape sequences at all.
bool MayRedrawALine() {
  const char* plain = std::getenv("NO_COLOR");
  if (plain != nullptr && *plain != '\0') return false;
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

ProgressDisplay::ProgressDisplay(const RunState& state) : state_(state), live_(MayRedrawALine()) {}

ProgressDisplay::~ProgressDisplay() {
  if (live_) std::fputs(kEraseLine, stderr);
}

std::string ProgressDisplay::Phase(const Progress& progress) const {
  const TaskState& task = state_.tasks()[progress.task];
  std::string name = task.definition().folder();
  if (state_.tasks().size() > 1) {
    name = fmt::format("[{}/{}] {}", progress.task + 1, state_.tasks().size(), name);
  }
  if (task.finished()) return name + (task.finish().winner() == 0 ? ": failed" : ": done");
  if (progress.awaits_model) return name + ": waiting for a model";
  if (progress.workers == 0) return name + ": waiting for a worker";
  if (task.stopped()) {
    return name + (Winner(task) == nullptr ? ": confirming the winner" : ": reading counters");
  }
  return name + (task.evaluations() == 0 ? ": setting up" : ": searching");
}

std::string ProgressDisplay::Figures(const Progress& progress) const {
  const TaskState& task = state_.tasks()[progress.task];
  if (task.evaluations() == 0 || task.stopped()) return "";
  const proto::Settings& settings = state_.settings();
  std::string text = fmt::format(", {:.1f}", progress.search_seconds);
  if (settings.budget_seconds() > 0) text += fmt::format("/{:g}", settings.budget_seconds());
  text += fmt::format(" s, {}", task.evaluations());
  if (settings.evaluations() > 0) text += fmt::format("/{}", settings.evaluations());
  text += fmt::format(" evals, {} cells", task.archive().Elites().size());
  if (const proto::Candidate* best = task.Best()) {
    text += fmt::format(", best {} ({:.2f}x the {})", TimeText(best->search().timing().ms()),
                        Fitness(best->search()), task.binding().baseline());
  }
  if (progress.workers > 1) text += fmt::format("; {} workers", progress.workers);
  if (progress.other_tasks > 0) text += fmt::format("; {} more under way", progress.other_tasks);
  return text;
}

void ProgressDisplay::Update(const Progress& progress) {
  const TaskState& task = state_.tasks()[progress.task];
  const Instant now = std::chrono::steady_clock::now();
  const std::string phase = Phase(progress);
  const int64_t best = task.Best() == nullptr ? 0 : task.Best()->id();
  const double pause = live_ ? 0.1 : best != best_ ? 1 : 10;
  if (phase == phase_ && Seconds(now - shown_).count() < pause) return;
  phase_ = phase;
  best_ = best;
  shown_ = now;
  std::string line = Printable(phase + Figures(progress));
  if (!live_ && std::exchange(line_, line) == line) return;
  if (live_) line = kEraseLine + (kWrapOff + line) + kWrapOn;
  if (!live_ || task.finished()) line += "\n";
  std::fputs(line.c_str(), stderr);
}

}  // namespace landrace
