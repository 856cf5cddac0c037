#include "tests/knowledge/made_up_searches.h"

#include <fmt/format.h>

#include <cmath>

#include "coordinator/baseline.h"
#include "emitters/portfolio.h"
#include "emitters/registry.h"
#include "task/files/task_file.h"

namespace landrace {
namespace {

proto::Event BindingTo(const proto::Device& device) {
  proto::Event event;
  *event.mutable_binding()->mutable_device() = device;
  return event;
}

}  // namespace

std::string OneLineTaskText(const std::string& type, const std::string& compute,
                            const std::string& name) {
  return fmt::format("name: {}\ninputs: {{x: \"{}\"}}\ncompute: {}\noutputs: [y]\n", name, type,
                     compute);
}

Task OneLineTask(const std::string& type, const std::string& compute, const std::string& name) {
  return ParseTask(OneLineTaskText(type, compute, name), "t.yaml").value();
}

Task LongSoftmax(int columns) {
  return OneLineTask(fmt::format("f32[4096, {}]", columns), "y = softmax(x, -1)");
}

proto::Result MadeUpSoftmaxTime(const proto::Proposal& proposal) {
  const auto gene = [&](const std::string& name) {
    return proposal.genome().contains("y." + name) ? proposal.genome().at("y." + name) : "1";
  };
  const bool kept = gene("residency") == "shared";
  double ms = kept ? 1 : 1.6;
  ms *= gene("loader") == "async" ? 1.1 : 1;
  ms *= gene("stores") == "streaming" ? 1 : 1.1;
  ms *= 1 + 0.1 * std::abs(std::log2(std::stod(gene("lanes")) / 128));
  ms *= 1 + 0.2 * std::log2(4 / std::min(std::stod(gene("vector")), 4.0));
  ms *= proposal.schedule().find("; ") != std::string::npos ? 1.2 : 1;  // Several launches.
  proto::Result result = MadeUpResult(proposal.arm() == "plain" ? 10 : ms);
  result.mutable_profile()->set_bottleneck(kept ? proto::BOTTLENECK_BANDWIDTH
                                                : proto::BOTTLENECK_LATENCY);
  return result;
}

MadeUpSearch::MadeUpSearch(Task searched, const std::filesystem::path& knowledge,
                           const proto::Device& device)
    : task(std::move(searched)), run({}, BindingTo(device)), advised_(!knowledge.empty()) {
  if (advised_) advice = ReadAdvice(knowledge, task, device).value();
}

MadeUpSearch& MadeUpSearch::Run(int evaluations, const MadeUpDevice& evaluate,
                                const std::vector<std::string>& emitters) {
  const auto measure = [&](proto::Proposal proposal) {
    proposal.set_id(std::ssize(proposals) + 1);
    proposal.clear_emit_seconds();
    proto::Event event;
    *event.mutable_proposal() = proposals.emplace_back(proposal);
    run.Apply(event);
    run.Apply(ResultEvent(proposal.id(), evaluate(proposal)));
  };
  if (proposals.empty())
    measure(GivenKernels(task, run.task().binding().device(), {}).value()[0].proposal);
  const SearchView view{task, run.task(), Log("").proposal_of,
                        advised_ ? this : static_cast<Advisor*>(nullptr)};
  Portfolio portfolio(run.task());
  for (const std::string& name : emitters) portfolio.Add(name, MakeEmitter(name, view).value());
  Rng rng(1);
  while (std::ssize(proposals) < evaluations && !portfolio.UsedUp()) {
    if (const auto next = portfolio.Next(rng).value()) measure(*next);
  }
  return *this;
}

int64_t MadeUpSearch::FirstWithin(double ms) const {
  for (const proto::Candidate& candidate : run.task().candidates()) {
    if (candidate.has_search() && candidate.search().timing().ms() <= ms) return candidate.id();
  }
  return 0;
}

SearchLog MadeUpSearch::Log(const std::string& run_id) const {
  return {run_id, "here", task, run.task(),
          [this](const proto::Candidate& candidate) { return proposals[candidate.id() - 1]; }};
}

void MadeUpSearch::Teach(const std::filesystem::path& folder, const std::string& run_id) const {
  const auto records = Records::OpenToWrite(folder, std::chrono::seconds(60)).value();
  EXPECT_EQ(LearnFrom(*records, Log(run_id)), absl::OkStatus());
}

}  // namespace landrace
