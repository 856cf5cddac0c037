#include "knowledge/techniques.h"

#include <fmt/format.h>

#include <cmath>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "knowledge/measures.h"
#include "knowledge/workload.h"

namespace landrace {
namespace {

// A value that is a word: what to do, and how to name it as the alternative.
struct ChoiceWords {
  std::string_view advice;
  std::string_view alternative;
};

const std::map<std::string, ChoiceWords>& WordsForChoices() {
  static const std::map<std::string, ChoiceWords> words = {
      {"style=fused", {"kernel fusion, vector accesses and cooperating threads, all at once", ""}},
      {"style=plain",
       {"launch a scalar kernel for each operator", "a plain scalar kernel for each operator"}},
      {"boundary=fuse",
       {"kernel fusion: compute a reduction or a broadcast value in the kernel that uses it",
        "fusing it"}},
      {"boundary=store",
       {"split the kernel: compute a reduction or a broadcast value in a launch of its own",
        "in a launch of its own"}},
      {"launch=joint",
       {"kernel fusion: compute outputs that share an input in one kernel", "one kernel for all"}},
      {"launch=own",
       {"split the kernel: give each output a launch of its own", "one kernel for each"}},
      {"last_pass=map",
       {"store the statistics of rows that do not fit on the chip, and write the rows in a flat "
        "launch of their own",
        "in a flat launch"}},
      {"last_pass=fold",
       {"write each row in the kernel that reduces it", "in the reducing kernel"}},
      {"reduce=thread", {"have one thread loop over a small reduction", "one thread's loop"}},
      {"reduce=lanes", {"share a small reduction among threads", "sharing it among threads"}},
      {"form=flat", {"index the output as one flat run of vectors", "flat indexing"}},
      {"form=rows",
       {"keep each thread within one row, so that it needs no division",
        "threads that stay within a row"}},
      {"form=strips",
       {"have each thread compute a strip of several rows, and load what they share once",
        "strips of rows"}},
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
       {"compute the row's statistics online, in one pass (a running maximum and sum, or Welford)",
        "online"}},
      {"statistics=two_pass", {"compute the row's statistics in two passes", "in two passes"}},
      {"loader=async",
       {"copy the row to shared memory asynchronously (cp.async)", "with asynchronous copies"}},
      {"loader=registers", {"fill shared memory with ordinary loads", "with ordinary loads"}},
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
      {"math=fast",
       {"use fast math: approximate exp, and one reciprocal for a row's divisions", "fast math"}},
      {"products=tiles",
       {"compute a product in tiles, where a factor serves many results", "tiles"}},
      {"products=loops",
       {"have each thread loop over its own terms of a product", "a loop in each thread"}},
      {"tiling=direct",
       {"keep a tile of a product's sums in each thread, and read its factors straight from memory",
        "reading them directly"}},
      {"tiling=shared",
       {"pass a product's factors through shared memory", "through shared memory"}},
      {"tiling=halo",
       {"load the image under a box of pixels once, for all of a convolution's taps",
        "loading it once for all taps"}},
      {"box=flat",
       {"let a convolution's box of pixels run on from each line to the next", "a flat box"}},
      {"tma=yes", {"bring a product's tiles by the copy engine (TMA)", "by the copy engine"}},
      {"tma=no", {"bring a product's tiles by its own threads", "by its own threads"}},
      {"producer=yes", {"drive the copy engine from a warp of its own", "from a warp of its own"}},
      {"producer=no",
       {"drive the copy engine from a warp that also multiplies", "from one that also multiplies"}},
      {"packing=yes",
       {"lay a product's vector operand out in the order of its use, in an earlier launch",
        "packing it first"}},
      {"packing=no", {"read a product's vector operand where it lies", "reading it in place"}},
      {"engine=fma", {"multiply tiles with FMA instructions", "with FMA"}},
      {"engine=mma", {"multiply tiles on tensor cores with mma.sync", "with mma.sync"}},
      {"engine=wgmma", {"multiply tiles on tensor cores with wgmma", "with wgmma"}},
      {"terms=tf32", {"round a product's factors to TF32", "rounding them to TF32"}},
      {"terms=f16", {"round a product's factors to f16", "rounding them to f16"}},
      {"terms=bf16", {"round a product's factors to bf16", "rounding them to bf16"}},
      {"terms=split_tf32", {"split each f32 factor into two TF32 values", "two TF32 values"}},
      {"terms=split_bf16", {"split each f32 factor into two bf16 values", "two bf16 values"}},
      {"terms=split_mixed",
       {"split each f32 factor into a TF32 value and a bf16 correction",
        "a TF32 value and a bf16 correction"}},
      {"row_source=computed",
       {"load and convert the longer operand's tiles in each block",
        "converting them in each block"}},
      {"row_source=packed",
       {"pack the longer operand's tiles once, in an earlier launch", "packing them first"}},
      {"row_source=copied",
       {"copy the longer operand's tiles straight to shared memory", "copying them as they are"}},
      {"column_source=computed",
       {"load and convert the shorter operand's tiles in each block",
        "converting them in each block"}},
      {"column_source=packed",
       {"pack the shorter operand's tiles once, in an earlier launch", "packing them first"}},
      {"column_source=copied",
       {"copy the shorter operand's tiles straight to shared memory", "copying them as they are"}},
      {"sum=early", {"sum a product's factor first, so that the product shrinks", "summing first"}},
      {"sum=late", {"take a sum after its product, as the task has it", "summing afterwards"}},
      {"in_tiles=yes",
       {"pool or reduce a product's results while they are in its tile", "in the tile"}},
      {"in_tiles=no",
       {"pool or reduce a product's results in a launch of their own", "in a later launch"}},
      {"rows_in_tiles=yes",
       {"reduce across a product's channels while they are in its tile", "in the tile"}},
      {"rows_in_tiles=no",
       {"reduce across a product's channels in a launch of their own", "in a later launch"}},
      {"partials=yes",
       {"have a product's tiles leave partial sums for the reduction that follows",
        "from the tiles' partial sums"}},
      {"partials=no",
       {"reduce a product's results by reading them again", "reading its results again"}},
      {"attention=online",
       {"compute attention in one pass, with an online softmax", "in one pass"}},
      {"attention=stored",
       {"store attention's scores between its two products", "storing its scores"}},
      {"overlap=yes", {"start each wgmma before the last has ended", "overlapping them"}},
      {"overlap=no", {"wait for each wgmma before the next starts", "waiting for each"}},
      {"unroll=yes", {"unroll a product's loop over its tiles of terms", "unrolling it"}},
      {"unroll=no", {"keep a product's loop over its tiles of terms rolled", "keeping it rolled"}},
      {"math=precise", {"use precise exp and division", "precise math"}},
  };
  return words;
}

// What to do, and how to name a smaller and a larger amount as the alternative.
struct AmountWords {
  std::string_view advice;
  std::string_view smaller = "fewer";
  std::string_view larger = "more";
};

// By the measure's name, or by that and its amount where the amount is a kind of its own.
const std::map<std::string, AmountWords>& WordsForAmounts() {
  static const std::map<std::string, AmountWords> words = {
      {"access_bytes", {"vectorise loads and stores to {}", "narrower ones"}},
      {"row_bytes_a_block",
       {"share each row among a cluster of blocks, with about {} in each", "among more blocks",
        "among fewer blocks"}},
      {"cluster", {"share each row among a cluster of {} blocks"}},
      {"cluster=1", {"keep each row within one block, rather than sharing it in a cluster"}},
      {"width_bytes",
       {"have a block cover {} of adjacent columns", "a narrower strip", "a wider strip"}},
      {"threads", {"use blocks of about {} threads", "smaller ones", "larger ones"}},
      {"bytes_a_thread",
       {"give each thread about {} of the row", "using more threads for the row",
        "using fewer threads for the row"}},
      {"lanes", {"have {} threads share each row"}},
      {"split_bytes",
       {"split each row over blocks, until a thread takes about {} of it", "over more blocks",
        "over fewer blocks"}},
      {"split=1", {"give each whole row to one block, with no second launch to combine parts"}},
      {"threads_an_sm", {"cap registers with launch bounds, for about {} resident threads an SM"}},
      {"occupancy=0", {"leave registers uncapped, with no minimum of blocks in the launch bounds"}},
      {"steps", {"unroll, to keep {} loads in flight in each thread"}},
      {"steps=1", {"take one load at a time in each thread, rather than unrolling"}},
      {"lines", {"have each thread work on {} rows of the output"}},
      {"lines=1", {"have each thread work on one row of the output, rather than on several"}},
      {"across", {"make a tile {} threads wide", "narrower", "wider"}},
      {"turns", {"pipeline {} rows through each block, loading the next while writing the last"}},
      {"turns=1", {"give each block one row, rather than pipelining several"}},
      {"join", {"join {} lines of odd width end to end, so that loads are aligned"}},
      {"join=1", {"reduce lines of odd width as they lie, rather than joined end to end"}},
      {"tile_rows", {"give a block {} of a product's longer side"}},
      {"tile_columns", {"give a block {} of a product's shorter side"}},
      {"box", {"make a convolution's box of pixels {} wide", "narrower", "wider"}},
      {"depth", {"load a convolution's channels {} x 16 bytes at a time"}},
      {"tile_keys", {"take {} keys in each turn of attention"}},
      {"strips", {"have each group of four warps compute {} strips of 64 rows"}},
      {"strips=1", {"have each group of four warps compute one strip of 64 rows, rather than two"}},
      {"stages", {"pipeline a product's tiles through {} stages of shared memory"}},
      {"split_terms", {"split a product's terms over {} blocks (split-K)"}},
      {"split_terms=1", {"sum all of a product's terms in one block, with no split-K"}},
      {"grid", {"use a grid-stride loop, with the blocks limited to {} an SM"}},
      {"grid=0", {"launch a block for each tile, rather than a grid-stride loop"}},
  };
  return words;
}

constexpr std::string_view kMixedMark = " +";

std::string ChoiceText(const std::string& kind, const std::string& from, const std::string& to) {
  const auto chosen = WordsForChoices().find(kind + "=" + to);
  const auto left = WordsForChoices().find(kind + "=" + from);
  if (chosen == WordsForChoices().end()) {
    return fmt::format("set {} to {}, rather than {}", kind, to, from);
  }
  if (left == WordsForChoices().end()) return std::string(chosen->second.advice);
  return fmt::format("{}, rather than {}", chosen->second.advice, left->second.alternative);
}

// `from` is "fewer", "more" or empty.
std::string AmountText(const std::string& measure, int64_t amount, const std::string& from) {
  const auto whole = WordsForAmounts().find(fmt::format("{}={}", measure, amount));
  if (whole != WordsForAmounts().end()) return std::string(whole->second.advice);
  if (amount == 1 && measure == "lanes") return "give each row to one thread, rather than several";
  if (amount == 1 && measure == "threads") return "use blocks of one thread, rather than more";
  if (amount == 1 && measure == "across") return "make a tile one thread wide, rather than wider";
  const bool in_bytes = measure.find("bytes") != std::string::npos;
  const std::string text = !in_bytes       ? std::to_string(amount)
                           : amount == 1   ? "1 byte"
                           : amount < 1024 ? fmt::format("{} bytes", amount)
                                           : fmt::format("{} KB", amount / 1024);
  if (measure == "access_bytes" && from == "more") {
    return amount <= 2 ? fmt::format("use scalar loads and stores of {}, rather than vectors", text)
                       : fmt::format("narrow loads and stores to {}, rather than wider ones", text);
  }
  if (measure == "access_bytes" && amount <= 2) return "load and store bools in pairs";
  const auto known = WordsForAmounts().find(measure);
  if (known == WordsForAmounts().end()) return fmt::format("set {} to {}", measure, amount);
  std::string advice = fmt::format(fmt::runtime(known->second.advice), text);
  if (from.empty()) return advice;
  return fmt::format("{}, rather than {}", advice,
                     from == "more" ? known->second.larger : known->second.smaller);
}

// The key is "KIND=TO|FROM", where a number's FROM is "fewer", "more" or nothing.
std::string GeneText(const std::string& key) {
  std::vector<std::string> parts = absl::StrSplit(key, absl::ByAnyChar("=|"));
  parts.resize(3);
  int64_t amount = 0;
  return absl::SimpleAtoi(parts[1], &amount) ? AmountText(parts[0], amount, parts[2])
                                             : ChoiceText(parts[0], parts[2], parts[1]);
}

std::string AmountKey(const std::string& kind, const Measure& from, const Measure& to) {
  const bool derived = to.name != kind && to.amount > 0;
  const int64_t amount =
      std::llround(derived ? std::exp2(std::round(std::log2(to.amount))) : to.amount);
  std::string target = fmt::format("{}={}", to.name, amount);
  if (WordsForAmounts().contains(target)) return target;
  const bool comparable = from.name == to.name && from.amount > 0;
  return fmt::format("{}|{}", target,
                     !comparable               ? ""
                     : from.amount < to.amount ? "fewer"
                                               : "more");
}

const char* MixedText(const proto::Technique& technique) {
  return IsIdea(technique) ? " (with other changes)" : " (with the rest of the schedule refitted)";
}

}  // namespace

proto::Technique GeneTechnique(const proto::StageSchedule& stage, const std::string& kind,
                               const std::string& from, const std::string& to) {
  const std::optional<Measure> before = MeasureOf(stage, kind, from);
  const std::optional<Measure> after = MeasureOf(stage, kind, to);
  proto::Technique technique;
  technique.set_key(before && after ? AmountKey(kind, *before, *after)
                                    : fmt::format("{}={}|{}", kind, to, from));
  technique.set_words(GeneText(technique.key()));
  technique.set_subject(kind);
  return technique;
}

void MarkAsMixed(proto::Technique& technique) {
  technique.mutable_key()->append(kMixedMark);
  technique.mutable_words()->append(MixedText(technique));
}

std::string PureKey(const proto::Technique& technique) {
  const std::string& key = technique.key();
  return key.substr(0, key.size() - (key.ends_with(kMixedMark) ? kMixedMark.size() : 0));
}

bool IsIdea(const proto::Technique& technique) { return technique.subject().starts_with("idea "); }

std::string WordsOf(const proto::Technique& technique, const proto::WorkloadFacts& situation) {
  const std::string key = PureKey(technique);
  const std::string kind = key.substr(0, key.find('='));
  const auto known = [&](const auto& table) {
    const auto next = table.lower_bound(kind);
    return next != table.end() && next->first.starts_with(kind);
  };
  if (kind == key || !(known(WordsForChoices()) || known(WordsForAmounts()))) {
    return technique.words();
  }
  const bool down = Folds(situation) && situation.strided();
  const bool coalesces = key.starts_with(down ? "direction=across" : "direction=along");
  const std::string words = (coalesces ? "coalesce accesses: " : "") + GeneText(key) +
                            (key != technique.key() ? MixedText(technique) : "");
  return down ? absl::StrReplaceAll(words, {{" row", " column"}}) : words;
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
