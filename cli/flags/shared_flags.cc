#include "cli/flags/shared_flags.h"

namespace landrace {

void AddCandidates(Grammar app, Invocation& in) {
  app.Toggle("--candidates", in.report.candidates, "List every candidate");
}

void AddStarter(Grammar app, Invocation& in) {
  app.Switch("starter", in.search.starter, "Begin a new knowledge base without the starter pack");
}

void AddSanitizer(Grammar app, Invocation& in) {
  app.Switch("sanitizer", in.search.sanitizer, "Confirm without compute-sanitizer");
}

void AddRunFlags(Grammar app, Invocation& in) {
  SearchFlags& flags = in.search;
  app.Value("--budget", "TIME", flags.budget, "Search time for each task: 30s, 5m, 1h");
  app.Value("--evals", "N", flags.evals, "Evaluations for each task");
  app.Value("--seed", "N", flags.seed, "Seeds the inputs and the search");
  AddTarget(app, in);
  app.Switch("early-stop", flags.early_stop, "Go on at 98% of the device's limit");
  AddSanitizer(app, in);
  app.Switch("counters", flags.counters, "Do not run elites under Nsight Compute");
  app.Value("--knowledge", "DIR|none", flags.knowledge, "The knowledge base (in your data folder)");
  AddStarter(app, in);
}

void AddMachineFlags(Grammar app, Invocation& in) {
  SearchFlags& flags = in.search;
  app.Value("--listen", "HOST:PORT", flags.listen, "Take workers on this address");
  AddListenerFlags(app, in.service);
  AddDashboardFlags(app, in.service, /*on_by_default=*/false);
  app.Value("--local-workers", "N", flags.local_workers, "Workers to start here (1)");
  AddCandidates(app, in);
}

Grammar AddCommand(Grammar parent, Invocation& in, const std::string& name,
                   Exit (*command)(const Invocation&), const std::string& help,
                   const std::string& example) {
  const Grammar added = parent.Command(name, help, example, [&in, command] { return command(in); });
  added.Toggle("--json", in.report.json, "Print one JSON object");
  return added;
}

void AddTarget(Grammar app, Invocation& in) {
  app.Value("--target", "auto|cuda|opencl", in.search.target, "The kind of device");
}

void AddSet(Grammar app, Invocation& in) { app.Values("--set", "DIM=N", in.set, "Override a dim"); }

void AddSettingsFlags(Grammar app, Invocation& in) {
  SearchFlags& flags = in.search;
  AddRunFlags(app, in);
  app.Value("--emitters", "A,B", flags.emitters, "Ways to propose candidates (all)");
  app.Value("--selection", "KIND", flags.selection,
            "Of parents: fitness (default), uniform, curiosity or islands");
  app.Value("--islands", "N", flags.islands, "Number of islands (4)");
  app.Value("--migration", "N", flags.migration, "Results between migrations (32); 0: never");
  app.Value("--axes", "A,B", flags.axes, "Of the grid (memory,algorithm,coordination,work)");
  app.Switch("gradients", flags.gradients, "Steer by gradients over cells and genes", false);
  app.Switch("bandit", flags.bandit, "Draw more from the arms that gain", false);
  app.Switch("peers", flags.peers, "Do not time a PyTorch module beside its winner");
  AddLlmFlags(app, flags.llm);
}

void AddSearchFlags(Grammar app, Invocation& in) {
  AddSettingsFlags(app, in);
  AddMachineFlags(app, in);
}

}  // namespace landrace
