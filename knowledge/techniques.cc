#include "knowledge/techniques.h"

#include <fmt/format.h>

#include <cmath>
#include <string_view>
#include <vector>

#include "knowledge/measures.h"

namespace landrace {
namespace {

// A value that is a word: what to do, and how to name it as the alternative.
struct ChoiceWords {
  std::string_view advice;
  std::string_view alternative;
};

const std::map<std::string, ChoiceWords>& WordsForChoices() {
  static const std::map<std::string, ChoiceWords> words = {
      {"style=fused", {"fuse the operators, and use vector accesses", ""}},
      {"style=plain", {"launch a scalar kernel for each operator", "a scalar kernel for each"}},
      {"boundary=fuse",
       {"fuse a reduction or a broadcast value into the kernel that uses it", "fusing it"}},
      {"boundary=store",
       {"compute a reduction or a broadcast value in a launch of its own",
        "storing it from an earlier launch"}},
      {"launch=joint", {"compute outputs that share an input in one kernel", "one kernel for all"}},
      {"launch=own", {"give each output a kernel of its own", "one kernel for each"}},
      {"reduce=thread", {"have one thread loop over a small reduction", "one thread's loop"}},
      {"reduce=lanes", {"share a small reduction among threads", "sharing it among threads"}},
      {"form=flat", {"index the output as one flat run of vectors", "flat indexing"}},
      {"form=rows",
       {"keep each thread within one row, so that it needs no division", "a row for each thread"}},
      {"form=strips",
       {"have each thread make a strip of lines, and load what they share once",
        "strips of lines"}},
      {"form=tiles",
       {"work in 2-D tiles, so that both reads and writes are coalesced", "2-D tiles"}},
      {"staging=registers", {"transpose each tile in registers", "in registers"}},
      {"staging=shared", {"transpose each tile through shared memory", "through shared memory"}},
      {"direction=along", {"lay adjacent threads along the reduced axis", "along it"}},
      {"direction=across", {"lay adjacent threads across the reduced axis", "across it"}},
      {"align=vector", {"start an odd row's loads at the nearest aligned vector", "at a vector"}},
      {"align=line", {"start an odd row's loads at a 128-byte line", "at a 128-byte line"}},
      {"residency=registers",
       {"keep the row in registers and read it once", "keeping it in registers"}},
      {"residency=shared",
       {"keep the row in shared memory and read it once", "keeping it in shared memory"}},
      {"residency=memory",
       {"read the row again for each pass, which frees the SM for more blocks",
        "reading it again for each pass"}},
      {"statistics=online",
       {"gather the row's statistics online, in one pass (a running maximum and sum, or Welford)",
        "online"}},
      {"statistics=two_pass", {"gather the row's statistics in two passes", "in two passes"}},
      {"loader=async",
       {"copy the row to shared memory asynchronously (cp.async)", "with asynchronous copies"}},
      {"loader=registers", {"fill shared memory through registers", "through registers"}},
      {"carry=chained",
       {"scan a long row in one pass, each block handing its total to the next (look-back)",
        "chaining blocks"}},
      {"carry=serial",
       {"scan a long row with a running total within each block", "a running total in each block"}},
      {"loads=cached", {"use ordinary cached loads", "ordinary loads"}},
      {"loads=streaming", {"mark loads as streaming, to spare the cache", "streaming loads"}},
      {"loads=prefetching", {"load with an L2 prefetch hint", "prefetching loads"}},
      {"stores=cached", {"use ordinary cached stores", "ordinary stores"}},
      {"stores=streaming", {"mark stores as streaming, to spare the cache", "streaming stores"}},
      {"math=fast", {"use fast exp and one reciprocal for a row's divisions", "fast math"}},
      {"math=precise", {"use precise exp and division", "precise math"}},
  };
  return words;
}

// By the measure's name, or by that and its amount where the amount is a kind of its own.
const std::map<std::string, std::string_view>& WordsForAmounts() {
  static const std::map<std::string, std::string_view> words = {
      {"access_bytes", "vectorise loads and stores to {}"},
      {"row_bytes_a_block", "share each row among a cluster of blocks, with about {} in each"},
      {"cluster", "share each row among a cluster of {} blocks"},
      {"cluster=1", "keep each row within one block, with no cluster"},
      {"width_bytes", "have a block cover {} of adjacent columns"},
      {"threads", "use blocks of about {} threads"},
      {"bytes_a_thread", "size the threads of a row so that each takes about {} of it"},
      {"lanes", "have {} threads share each row"},
      {"split_bytes", "split each row over blocks, until a thread takes about {} of it"},
      {"split=1", "give each whole row to one block, with no second launch to combine parts"},
      {"threads_an_sm", "cap registers with launch bounds, for about {} resident threads an SM"},
      {"occupancy=0", "leave registers uncapped, with no minimum of blocks in the launch bounds"},
      {"steps", "keep {} unrolled loads in flight in each thread"},
      {"steps=1", "take one vector at a time in each thread, with no unrolling"},
      {"lines", "have each thread make {} lines of the output"},
      {"lines=1", "have each thread make one line of the output"},
      {"across", "make a tile {} threads wide"},
      {"turns", "pipeline {} rows through each block, loading the next while writing the last"},
      {"turns=1", "give each block one row, with no pipelining"},
      {"grid", "use a grid-stride loop, with {} blocks an SM"},
      {"grid=0", "launch a block for each tile, with no grid-stride loop"},
  };
  return words;
}

proto::Technique ChoiceTechnique(const std::string& kind, const std::string& from,
                                 const std::string& to) {
  const auto chosen = WordsForChoices().find(kind + "=" + to);
  const auto left = WordsForChoices().find(kind + "=" + from);
  proto::Technique technique;
  technique.set_words(
      chosen == WordsForChoices().end() || left == WordsForChoices().end()
          ? fmt::format("set {} to {}, rather than {}", kind, to, from)
          : fmt::format("{}, rather than {}", chosen->second.advice, left->second.alternative));
  technique.set_key(fmt::format("{}={}|{}", kind, to, from));
  return technique;
}

bool IsInBytes(const std::string& measure) { return measure.find("bytes") != std::string::npos; }

std::string AmountText(const std::string& measure, int64_t amount) {
  if (!IsInBytes(measure)) return std::to_string(amount);
  return amount < 1024 ? fmt::format("{} bytes", amount) : fmt::format("{} KB", amount / 1024);
}

proto::Technique AmountTechnique(const std::string& kind, const Measure& from, const Measure& to) {
  const bool derived = to.name != kind && to.amount > 0;
  const int64_t amount =
      std::llround(derived ? std::exp2(std::round(std::log2(to.amount))) : to.amount);
  const std::string target = fmt::format("{}={}", to.name, amount);
  proto::Technique technique;
  if (const auto whole = WordsForAmounts().find(target); whole != WordsForAmounts().end()) {
    technique.set_words(std::string(whole->second));
    technique.set_key(target);
    return technique;
  }
  const auto known = WordsForAmounts().find(to.name);
  std::string words = known == WordsForAmounts().end()
                          ? fmt::format("set {} to {}", kind, amount)
                          : fmt::format(fmt::runtime(known->second), AmountText(to.name, amount));
  const bool comparable = from.name == to.name && from.amount > 0;
  const char* before = !comparable ? "" : from.amount < to.amount ? "fewer" : "more";
  if (comparable) {
    words += fmt::format(", rather than {}",
                         IsInBytes(to.name) && from.amount < to.amount ? "less" : before);
  }
  technique.set_words(words);
  technique.set_key(fmt::format("{}|{}", target, before));
  return technique;
}

}  // namespace

proto::Technique GeneTechnique(const proto::StageSchedule& stage, const std::string& kind,
                               const std::string& from, const std::string& to) {
  const std::optional<Measure> before = MeasureOf(stage, kind, from);
  const std::optional<Measure> after = MeasureOf(stage, kind, to);
  proto::Technique technique =
      before && after ? AmountTechnique(kind, *before, *after) : ChoiceTechnique(kind, from, to);
  technique.set_subject(kind);
  return technique;
}

proto::Technique ParamTechnique(const ParamValues& from, const ParamValues& to) {
  std::vector<std::string> changes;
  proto::Technique technique;
  for (const auto& [name, value] : to) {
    const auto old = from.find(name);
    if (old == from.end() || old->second == value) continue;
    changes.push_back(
        fmt::format("{} {} to {}", value > old->second ? "raise" : "lower", name, value));
    technique.set_subject(changes.size() == 1 ? "param " + name : "params");
  }
  technique.set_words(fmt::format("{}", fmt::join(changes, ", ")));
  technique.set_key(technique.words());
  return technique;
}

}  // namespace landrace
