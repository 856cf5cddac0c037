#include "generator/fold_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace landrace {
namespace {

constexpr int64_t kKiB = 1024;
constexpr int64_t kLineBytes = 128;
constexpr int64_t kMostSteps = 16;
// An f32 sum that takes in many more vectors than this drifts past the tolerance.
constexpr int64_t kLongestRun = 16384;
// Of one thread's registers, and of one block's, what a kept row may take.
constexpr int64_t kMostKeptBytesPerThread = 512;
constexpr int64_t kMostKeptBytesPerBlock = 192 * kKiB;
// A block this small leaves room for a second on its SM, which loads while the first stores.
constexpr int64_t kComfortableRegisterBytes = 64 * kKiB;
constexpr int64_t kComfortableSharedBytes = 108 * kKiB;

class FoldPlanner {
 public:
  FoldPlanner(const Stage& stage, StageGenes& genes)
      : stage_(stage),
        genes_(genes),
        machine_(genes.machine),
        streams_(FindStreams(stage, genes.storage)) {
    for (ValueId id : stage.program.Reachable(stage.roots())) {
      folds_ += stage.program[id].kind == Value::Kind::kFold ? 1 : 0;
      if (stage.program[id].kind == Value::Kind::kScan)
        scan_types_.push_back(stage.program[id].type);
    }
  }

  absl::StatusOr<FoldPlan> Run() {
    plan_.fast_math = ChooseFastMath(stage_, genes_);
    ChooseDirection();
    ChooseVectors();
    ChooseResidency();
    LR_RETURN_IF_ERROR(plan_.across_rows ? ChooseRowsThenLanes() : ChooseLanesThenRows());
    ChooseSplitAndSteps();
    ChooseOnline();
    LR_RETURN_IF_ERROR(SettleResources());
    Summarise();
    return std::move(plan_);
  }

 private:
  bool scans() const { return !scan_types_.empty(); }
  bool resident() const { return plan_.residency != Residency::kMemory; }
  int64_t max_threads() const {
    return std::min<int64_t>(machine_.max_threads, machine_.cpu ? 256 : 1024);
  }

  void ChooseDirection() {
    if (stage_.frame.rows == 1 || (folds_ == 0 && !scans())) return;
    bool across = false;
    if (!streams_.empty()) {
      const int64_t down = std::abs(streams_[0].Stride(kRowVariable));
      const int64_t along = std::abs(streams_[0].Stride(kColumnVariable));
      across = down != 0 && (along == 0 || down < along);
    }
    plan_.across_rows =
        genes_.Word("direction", {"along", "across"}, across ? "across" : "along") == "across";
  }

  // How far past a multiple of `alignment` each row starts in the largest stream.
  Index RowShift(int64_t alignment) const {
    if (streams_.empty() || plan_.across_rows) return 0;
    const Index start =
        streams_[0].address - Index::Variable(kColumnVariable, stage_.frame.columns);
    VariableSet variables = start.Variables();
    variables.erase(kRowVariable);
    return variables.empty() ? start % alignment : 0;
  }

  // Whether vectors of this size are adjacent elements of the largest stream.
  bool Contiguous(int64_t vector) const {
    if (streams_.empty()) return true;
    const int variable = plan_.across_rows ? kRowVariable : kColumnVariable;
    const int64_t extent = plan_.across_rows ? stage_.frame.rows : stage_.frame.columns;
    const Index element = Index::Variable(kElementVariable, vector);
    const Index address = Replace(
        streams_[0].address,
        {{variable, Index::Variable(variable, CeilDiv(extent, vector)) * vector + element}});
    return !(address - element).Variables().contains(kElementVariable) ||
           !(address + element).Variables().contains(kElementVariable);
  }

  void ChooseVectors() {
    const Frame& frame = stage_.frame;
    const int64_t full = FullVector(streams_, machine_);
    // A longer vector halves a scan's shuffles.
    const int64_t longest = scans() && !plan_.across_rows && machine_.cuda ? 2 * full : full;
    std::vector<int64_t> sizes =
        PowersOfTwo(1, std::min(longest, plan_.across_rows ? frame.rows : frame.columns));
    if (plan_.across_rows)
      std::erase_if(sizes, [&](int64_t size) { return frame.rows / genes_.capacity % size != 0; });
    int64_t preferred = genes_.plain ? 1 : full;
    // A scan has few loads in flight, so those of its largest tensor must be adjacent.
    if (scans() && machine_.cuda && !streams_.empty())
      preferred =
          std::min<int64_t>(preferred, machine_.widest_access() / ByteSize(streams_[0].dtype));
    // The ragged ends of a short row would be most of it.
    while (preferred > 1 &&
           (!Contiguous(preferred) || (!plan_.across_rows && frame.columns % preferred != 0 &&
                                       frame.columns < 16 * preferred))) {
      preferred /= 2;
    }
    plan_.vector = static_cast<int>(genes_.Number("vector", sizes, preferred, Trait::kMemory));

    const Index element = Index::Variable(kElementVariable, plan_.vector);
    const int64_t most_groups = frame.rows / plan_.rows_per_thread();
    plan_.row_groups = most_groups / genes_.capacity * genes_.tuned;
    if (frame.grows) plan_.per_slice = most_groups / genes_.capacity;
    if (plan_.across_rows) {
      plan_.vectors = frame.columns;
      plan_.place = Index::Variable(kColumnVariable, frame.columns);
      replacements_[kRowVariable] =
          Index::Variable(kRowVariable, most_groups) * plan_.vector + element;
    } else {
      PeelRowStart(element);
    }
    Substitute();
  }

  // Vectors start at aligned addresses, so the first and last of a row may be partly outside it.
  void PeelRowStart(const Index& element) {
    const int64_t columns = stage_.frame.columns;
    Index shift = RowShift(plan_.vector);
    if (!machine_.cpu && !streams_.empty() && columns >= 1024 && !genes_.plain) {
      const Index to_line = RowShift(kLineBytes / ByteSize(streams_[0].dtype));
      if (to_line != shift && genes_.Word("align", {"vector", "line"}, "line") == "line")
        shift = to_line;
    }
    plan_.vectors = CeilDiv(columns + shift.max(), plan_.vector);
    const Index first = Index::Variable(kColumnVariable, plan_.vectors) * plan_.vector - shift;
    replacements_[kColumnVariable] = plan_.place = first + element;
    plan_.vector_valid = SimplifyMask({first + (plan_.vector - 1), columns - 1 - first});
    if (columns % plan_.vector != 0 || shift % plan_.vector != 0) {
      plan_.valid = SimplifyMask({first + element, columns - 1 - first - element});
    }
  }

  void Substitute() {
    VariableSet row_variables = {kRowVariable};
    if (plan_.rows_per_thread() > 1) row_variables.insert(kElementVariable);
    plan_.stage =
        stage_.Substituted(replacements_, row_variables, [&](Program& program, Value& value) {
          if (value.kind == Value::Kind::kScan && plan_.split > 1) {
            value.operands.push_back(program.Add({.kind = Value::Kind::kFold,
                                                  .type = value.type,
                                                  .operands = value.operands,
                                                  .combiner = value.combiner}));
          }
          // One reciprocal for the row replaces a division for each element.
          if (plan_.fast_math && value.is(Op::kDiv) && value.type == DType::kF32 &&
              program[value.operands[0]].variables.contains(kColumnVariable) &&
              !program[value.operands[1]].variables.contains(kColumnVariable)) {
            value.op = Op::kMul;
            value.operands[1] = program.Operation(
                Op::kDiv, value.type, {program.Constant(value.type, 1.0), value.operands[1]});
          }
        });
    PlanPasses();
  }

  void PlanPasses() {
    const Program& program = plan_.stage.program;
    plan_.passes = OrderPasses(plan_.stage, plan_.followers);
    plan_.patches = {};
    plan_.kept.clear();
    const auto elsewhere = [&](ValueId id) {
      return program[id].kind == Value::Kind::kFold || program[id].kind == Value::Kind::kScan ||
             !Intersect(program[id].variables, {kColumnVariable, kElementVariable});
    };
    std::set<int> earlier;
    for (Pass& pass : plan_.passes) {
      std::set<int> read;
      for (Phase& phase : pass.phases) {
        phase.patches = PlanPatches(program, phase.Roots(program), genes_.storage,
                                    machine_.widest_access(), elsewhere, plan_.patches);
        read.insert(phase.patches.begin(), phase.patches.end());
      }
      for (int patch : read) {
        if (!earlier.insert(patch).second && plan_.IsStreamed(patch, genes_.storage))
          plan_.kept.insert(patch);
      }
    }
  }

  // What one vector of every kept patch takes.
  int64_t KeptBytes() const {
    int64_t bytes = 0;
    for (int patch : plan_.kept) bytes += plan_.PatchBytes(patch, genes_.storage, machine_);
    return bytes;
  }

  // Across rows, a block takes at least a 32-byte sector, and preferably a line.
  int64_t RowsForBytes(int64_t bytes) const {
    if (!plan_.across_rows || streams_.empty()) return 1;
    return std::clamp<int64_t>(bytes / (int64_t{plan_.vector} * ByteSize(streams_[0].dtype)), 1,
                               NextPowerOfTwo(plan_.row_groups));
  }

  void ChooseResidency() {
    const int64_t most_blocks = machine_.cuda && !scans() && folds_ > 0 ? machine_.max_cluster : 1;
    const int64_t least = KeptBytes() * plan_.vectors * RowsForBytes(32);
    const int64_t usual = KeptBytes() * plan_.vectors * RowsForBytes(kLineBytes);
    const int64_t shared = std::min(machine_.max_shared - 4 * kKiB, 256 * kKiB);
    const int64_t registers =
        std::min(kMostKeptBytesPerBlock, max_threads() * kMostKeptBytesPerThread);
    std::vector<std::string> places = {"memory"};
    if (least > 0 && least <= shared * most_blocks) places.emplace_back("shared");
    if (least > 0 && least <= registers * most_blocks) places.emplace_back("registers");

    // Few long rows leave most SMs idle, however they are kept.
    const bool enough_rows =
        usual <= kComfortableRegisterBytes ||
        plan_.row_groups / RowsForBytes(kLineBytes) * most_blocks >= machine_.sm_count / 2;
    const bool one_pass_online = OrderPasses(plan_.stage, FindFollowers(plan_.stage)).size() == 1;
    std::string preferred = "memory";
    if (!genes_.plain && !machine_.cpu && enough_rows && !(one_pass_online && usual > 16 * kKiB)) {
      preferred = usual <= kComfortableRegisterBytes ? "registers" : "shared";
    }
    const std::string place = genes_.Word("residency", places, preferred, Trait::kMemory);
    if (place != "memory")
      plan_.residency = place == "shared" ? Residency::kShared : Residency::kRegisters;

    std::vector<int64_t> clusters =
        PowersOfTwo(1, std::min(most_blocks, plan_.vectors / (plan_.across_rows ? 32 : 256)));
    int64_t wanted = 1;
    if (resident()) {
      const bool in_shared = plan_.residency == Residency::kShared;
      clusters = PowersOfTwo(CeilDiv(least, in_shared ? shared : registers), clusters.back());
      clusters[0] = NextPowerOfTwo(clusters[0]);
      wanted = NextPowerOfTwo(
          CeilDiv(usual, in_shared ? kComfortableSharedBytes : kComfortableRegisterBytes));
      room_ = in_shared ? shared : registers;
    }
    plan_.cluster = genes_.Number("cluster", clusters, wanted, Trait::kCoordination);
  }

  int64_t VectorsPerBlock() const { return CeilDiv(plan_.vectors, plan_.cluster); }

  bool Fits(int64_t lanes, int64_t rows) const {
    if (lanes * rows > max_threads() || lanes * rows % machine_.min_threads() != 0) return false;
    if (!resident()) return true;
    const int64_t per_thread = CeilDiv(VectorsPerBlock(), lanes) * KeptBytes();
    return per_thread * lanes * rows <= room_ &&
           (plan_.residency == Residency::kShared || per_thread <= kMostKeptBytesPerThread);
  }

  static absl::Status NoRoom() {
    return absl::FailedPreconditionError("row_does_not_fit: no block shape can keep the row");
  }

  absl::Status ChooseLanesThenRows() {
    const int64_t vectors = VectorsPerBlock();
    std::vector<int64_t> lanes = PowersOfTwo(1, NextPowerOfTwo(vectors));
    for (int64_t odd : {96, 160, 192, 320, 384, 640, 768}) {
      if (machine_.cuda && resident() && vectors % odd == 0) lanes.push_back(odd);
    }
    std::sort(lanes.begin(), lanes.end());
    std::erase_if(lanes, [&](int64_t count) {
      // A long row has no use for part of a warp.
      if (!machine_.cpu && count < std::min<int64_t>({32, vectors / 16, max_threads()}))
        return true;
      return !Fits(count, CeilDiv(machine_.min_threads(), count));
    });
    if (lanes.empty()) return NoRoom();
    int64_t preferred = std::max(vectors / 4, std::min<int64_t>(vectors, 4));
    if (plan_.residency != Residency::kRegisters)
      preferred = std::min<int64_t>(preferred, resident() ? 512 : 256);
    if (scans() && !resident() && plan_.row_groups * 32 >= machine_.threads_to_fill())
      preferred = std::min<int64_t>(preferred, vectors >= 4096 ? 64 : 32);
    plan_.lanes = genes_.Number("lanes", lanes, machine_.cpu ? 1 : preferred, Trait::kCoordination);

    const int64_t fewest = CeilDiv(machine_.min_threads(), plan_.lanes);
    std::vector<int64_t> rows = PowersOfTwo(
        fewest,
        std::min(NextPowerOfTwo(plan_.row_groups), (machine_.cpu ? 64 : 512) / plan_.lanes));
    std::erase_if(rows, [&](int64_t count) { return !Fits(plan_.lanes, count); });
    const int64_t on_cpu = std::min<int64_t>(16, plan_.row_groups / (4 * machine_.sm_count));
    plan_.rows = genes_.Number("rows", rows, machine_.cpu ? on_cpu : 128 / plan_.lanes);
    return absl::OkStatus();
  }

  absl::Status ChooseRowsThenLanes() {
    const auto lanes_for = [&](int64_t rows) {
      std::vector<int64_t> lanes =
          PowersOfTwo(CeilDiv(machine_.min_threads(), rows), NextPowerOfTwo(VectorsPerBlock()));
      std::erase_if(lanes, [&](int64_t count) { return !Fits(count, rows); });
      return lanes;
    };
    std::vector<int64_t> rows =
        PowersOfTwo(machine_.cpu ? 1 : RowsForBytes(32),
                    std::min<int64_t>(256, NextPowerOfTwo(plan_.row_groups)));
    std::erase_if(rows, [&](int64_t count) { return lanes_for(count).empty(); });
    if (rows.empty()) return NoRoom();
    const int64_t wanted_lanes = std::max<int64_t>(1, VectorsPerBlock() / (resident() ? 8 : 16));
    const bool few_rows = plan_.row_groups < 32 * machine_.sm_count;
    const int64_t narrow = resident() || (scans() && few_rows) ? RowsForBytes(kLineBytes) : 32;
    plan_.rows =
        genes_.Number("rows", rows, machine_.cpu ? 4 : std::max(narrow, 256 / wanted_lanes));
    const int64_t threads = resident() || scans() ? 512 : 256;
    plan_.lanes = genes_.Number("lanes", lanes_for(plan_.rows),
                                machine_.cpu ? 1 : std::min(wanted_lanes, threads / plan_.rows),
                                Trait::kCoordination);
    return absl::OkStatus();
  }

  // The threads that whole rows would give, or on a CPU the work-groups.
  int64_t UnsplitThreads() const { return plan_.row_blocks() * (machine_.cpu ? 1 : plan_.threads); }

  // Dividing a scan has its price, so it waits until most of the device would be idle.
  bool Starved() const { return UnsplitThreads() < machine_.threads_to_fill() / (scans() ? 4 : 1); }

  bool ChooseChain(int64_t depth) {
    const bool possible = machine_.cuda && folds_ == 0 && scan_types_.size() == 1 &&
                          ByteSize(scan_types_[0]) == 4 && !plan_.across_rows && plan_.rows == 1 &&
                          !resident() && depth > kMostSteps;
    return possible && genes_.Word("carry", {"serial", "chained"},
                                   Starved() && !genes_.plain ? "chained" : "serial",
                                   Trait::kCoordination) == "chained";
  }

  void ChooseSplit(int64_t depth) {
    const int64_t to_fill = 4 * machine_.threads_to_fill() / UnsplitThreads();
    const int64_t most =
        folds_ == 0 && !scans() ? depth : std::min(depth / 2, std::max<int64_t>(4, 8 * to_fill));
    const int64_t least = folds_ > 0 || scans() ? CeilDiv(depth, kLongestRun) : 1;
    int64_t preferred = Starved() ? std::min(depth / 8, to_fill) : 1;
    // Blocks that run this long leave most of the device idle while the last of them finish.
    const bool few_waves = Starved() || (to_fill > 0 && !scans() && !stage_.writes_elements());
    if (machine_.cuda && !genes_.plain && few_waves && depth > 256 * to_fill)
      preferred = depth / 64;
    plan_.split = genes_.Number("split", PowersOfTwo(least, most), preferred, Trait::kCoordination);
  }

  void ChooseSplitAndSteps() {
    plan_.threads = plan_.lanes * plan_.rows;
    plan_.blocked = plan_.across_rows && scans();
    const int64_t depth = CeilDiv(VectorsPerBlock(), plan_.lanes);
    const bool chained = ChooseChain(depth);
    if (!resident() && plan_.cluster == 1 && !chained) ChooseSplit(depth);
    plan_.depth = CeilDiv(depth, plan_.split);
    plan_.steps = plan_.depth;
    if (plan_.residency != Residency::kRegisters) {
      const int64_t longest = std::min<int64_t>(kMostSteps, 128 / plan_.vector);
      const int64_t preferred = plan_.vector == 1 || plan_.blocked || chained ? 8 : 4;
      plan_.steps = genes_.Number("steps", PowersOfTwo(1, std::min(longest, plan_.depth)),
                                  genes_.plain ? 4 : preferred, Trait::kWorkPerThread);
    }
    if (chained) {
      plan_.chain = CeilDiv(depth, plan_.steps);
      plan_.depth = plan_.steps;
    }
    if (!resident() || plan_.blocked) plan_.depth = CeilDiv(plan_.depth, plan_.steps) * plan_.steps;
    if (plan_.split > 1) plan_.split = CeilDiv(depth, plan_.depth);

    if (plan_.split > 1 && scans()) Substitute();
  }

  void ChooseOnline() {
    Followers followers = FindFollowers(plan_.stage);
    // With one pass there would be nothing to keep.
    if (followers.empty() || (resident() && OrderPasses(plan_.stage, followers).size() == 1))
      return;
    // A row that stays is read twice for free, and the plain form has less arithmetic.
    if (genes_.Word("statistics", {"two_pass", "online"}, resident() ? "two_pass" : "online",
                    Trait::kAlgorithm) == "online") {
      plan_.followers = std::move(followers);
      PlanPasses();
    }
  }

  absl::Status SettleResources() {
    if (plan_.cluster > 1 && plan_.depth > kLongestRun) {
      return absl::FailedPreconditionError("long_run: one thread would add too many terms");
    }
    if (!resident()) plan_.kept.clear();
    if (plan_.residency == Residency::kShared) {
      plan_.shared_bytes = KeptBytes() * plan_.depth * plan_.threads;
      if (machine_.compute_capability >= 80 && CanCopyAhead()) {
        plan_.async_copies =
            genes_.Word("loader", {"registers", "async"}, "async", Trait::kMemory) == "async";
      }
    }
    // Exchange slots for two types at most, and a cluster's slots for every reduction.
    const int64_t exchange = 16 * (plan_.across_rows || !machine_.cuda ? plan_.threads : 32);
    const int64_t slots =
        plan_.cluster == 1 ? 0 : 16 * folds_ * plan_.cluster * plan_.rows * plan_.rows_per_thread();
    if (exchange + slots > 48 * kKiB ||
        plan_.shared_bytes + exchange + slots > machine_.max_shared) {
      return absl::FailedPreconditionError("shared_memory: a block needs more than the device has");
    }
    if (plan_.async_copies) ChooseTurns();
    plan_.blocks = plan_.row_blocks() * plan_.parts();
    plan_.GuardGrowingTensors(genes_.storage);
    plan_.ChooseHints(!plan_.async_copies, genes_);
    if (machine_.cuda && plan_.residency != Residency::kShared) ChooseOccupancy();
    return absl::OkStatus();
  }

  // Copies move whole words. They start before the first pass, so no address may come from data.
  bool CanCopyAhead() const {
    return std::all_of(plan_.kept.begin(), plan_.kept.end(), [&](int number) {
      const Patch& patch = plan_.patches.patches[number];
      if (patch.width * ByteSize(genes_.storage.tensors[patch.tensor].type.dtype) < 4) return false;
      return !IsGathered(patch.address, patch.mask);
    });
  }

  void ChooseTurns() {
    std::vector<int64_t> turns = PowersOfTwo(1, 16);
    std::erase_if(turns, [&](int64_t count) {
      return count > 1 && plan_.row_groups / genes_.tuned % (plan_.rows * count) != 0;
    });
    plan_.turns = genes_.Number("turns", turns, 1, Trait::kWorkPerThread);
  }

  // Asks the compiler to leave room for this many threads an SM, where the row would still fit.
  void ChooseOccupancy() {
    std::vector<int64_t> blocks = {0};
    const int64_t most =
        machine_.compute_capability % 10 == 0 && machine_.compute_capability < 110 ? 2048 : 1024;
    for (int64_t threads : {1024, 1536, 2048}) {
      const int64_t count = threads / plan_.threads;
      const int64_t spare = 256 * kKiB / threads - plan_.steps * (resident() ? KeptBytes() : 16);
      if (threads <= most && count > std::max<int64_t>(1, blocks.back()) && count <= 16 &&
          spare >= 64) {
        blocks.push_back(count);
      }
    }
    plan_.min_blocks_per_sm = genes_.Number("occupancy", blocks, 0);
  }

  void Summarise() {
    std::string& text = plan_.summary;
    text = fmt::format("{} {} rows, {} rows x {} lanes x {} steps x {} elements",
                       folds_ > 0 ? "fold" : (scans() ? "scan" : "map"),
                       plan_.across_rows ? "across" : "along", plan_.rows, plan_.lanes, plan_.steps,
                       plan_.vector);
    if (plan_.residency == Residency::kRegisters) text += ", kept in registers";
    if (plan_.residency == Residency::kShared)
      text += plan_.async_copies ? ", copied to shared memory" : ", kept in shared memory";
    if (!resident() && plan_.passes.size() > 1)
      text += fmt::format(", read {} times", plan_.passes.size());
    if (plan_.cluster > 1) text += fmt::format(", cluster of {}", plan_.cluster);
    if (plan_.split > 1) text += fmt::format(", split in {}", plan_.split);
    if (plan_.turns > 1) text += fmt::format(", {} rows in turn", plan_.turns);
    if (plan_.chain > 1) text += fmt::format(", chain of {}", plan_.chain);
    if (!plan_.followers.empty()) text += ", online";
    text += plan_.DescribeHints();
  }

  const Stage& stage_;
  StageGenes& genes_;
  const Machine& machine_;
  std::vector<Stream> streams_;
  int64_t folds_ = 0;
  std::vector<DType> scan_types_;
  int64_t room_ = 0;  // The bytes in which a block may keep its rows.
  std::map<int, Index> replacements_;
  FoldPlan plan_;
};

}  // namespace

absl::StatusOr<FoldPlan> PlanFold(const Stage& stage, StageGenes& genes) {
  return FoldPlanner(stage, genes).Run();
}

}  // namespace landrace
