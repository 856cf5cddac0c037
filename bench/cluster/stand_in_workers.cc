// Serves a coordinator with stand-in workers, and prints its counts as a line of JSON each second.
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <list>

#include "bench/cluster/stand_in.h"
#include "cli/flags/grammar.h"

namespace landrace {
namespace {

struct StandInFlags {
  Flag connect, token_file, workers, seconds_each, acks;
};

void PrintCounts(const Troupe& troupe, double seconds) {
  fmt::print(R"({{"seconds": {}, "joined": {}, "rejoins": {}, "stored": {}, "busy_seconds": {}, )"
             R"("report_seconds": {}}})"
             "\n",
             seconds, troupe.joined, troupe.rejoins, troupe.acknowledged, troupe.busy_seconds,
             troupe.report_seconds);
  std::fflush(stdout);
}

void Perform(Troupe& troupe, int count) {
  using Clock = std::chrono::system_clock;
  std::list<StandIn> stand_ins;
  for (int number = 0; number < count; ++number) stand_ins.emplace_back(troupe, number).Join();
  const Clock::time_point start = Clock::now();
  for (Clock::time_point due = start; troupe.ended < count;) {
    void* tag = nullptr;
    bool ok = false;
    auto& timers = troupe.timers;
    while (!timers.empty() && timers.begin()->first <= Clock::now()) {
      timers.extract(timers.begin()).mapped()();
    }
    const Clock::time_point wake = timers.empty() ? due : std::min(due, timers.begin()->first);
    if (troupe.queue.AsyncNext(&tag, &ok, wake) == grpc::CompletionQueue::GOT_EVENT) {
      const std::unique_ptr<Troupe::Step> step(static_cast<Troupe::Step*>(tag));
      (*step)();
    }
    if (Clock::now() < due) continue;
    PrintCounts(troupe, std::chrono::duration<double>(Clock::now() - start).count());
    due = Clock::now() + std::chrono::seconds(1);
  }
  if (!troupe.refusal.ok()) fmt::print(stderr, "{}\n", std::string(troupe.refusal.message()));
  std::_Exit(troupe.refusal.ok() ? 0 : 1);  // Calls are still under way.
}

Exit StandInCommand(const StandInFlags& flags) {
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  std::signal(SIGPIPE, SIG_IGN);

  Troupe troupe{.route = {flags.connect.value_or(""), flags.token_file},
                .seconds_each = std::stod(flags.seconds_each.value_or("1"))};
  if (flags.acks) troupe.acks = std::fopen(flags.acks->c_str(), "a");
  if (flags.acks && troupe.acks == nullptr)
    return absl::NotFoundError("cannot write " + *flags.acks);
  Perform(troupe, std::stoi(flags.workers.value_or("1")));
  return 0;
}

void DeclareStandIns(Grammar program, StandInFlags& flags) {
  const Grammar serve = program.Command("stand-ins", "Serve a coordinator with no device",
                                        "--connect DIR", [&] { return StandInCommand(flags); });
  serve.Value("--connect", "HOST:PORT|DIR", flags.connect, "As for a worker",
              Grammar::Need::kRequired);
  serve.Value("--token-file", "FILE", flags.token_file, "As for a worker");
  serve.Value("--workers", "N", flags.workers, "Each has a connection of its own (1)");
  serve.Value("--seconds-each", "S", flags.seconds_each, "That an evaluation takes (1)");
  serve.Value("--acks", "FILE", flags.acks,
              "Gets the task, source hash and ms of each stored result");
}

}  // namespace
}  // namespace landrace

int main(int argc, char** argv) {
  std::vector<std::string> words(argv, argv + argc);
  words[0] = "stand-ins";
  landrace::StandInFlags flags;
  const auto action = landrace::Grammar::Parse(
      words, [&](landrace::Grammar program) { landrace::DeclareStandIns(program, flags); });
  const landrace::Exit exit = action.ok() ? (*action)() : action.status();
  if (!exit.ok()) fmt::print(stderr, "{}\n", std::string(exit.status().message()));
  return exit.value_or(2);
}
