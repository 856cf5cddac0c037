#include "archive/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "archive/fitness.h"

namespace landrace {
namespace {

struct Diagnosis {
  proto::Bottleneck bottleneck;
  std::string evidence;
};

// What the rules below read.
struct Symptoms {
  const proto::Device& device;
  const proto::Features& features;
  const proto::Profile& profile;
  double ms;
  double bytes;     // Compulsory.
  double over_fma;  // Of a kernel on tensor cores: its FLOP/s over the ceiling of those without.
};

using Rule = std::optional<Diagnosis> (*)(const Symptoms&);

constexpr double kNearCeiling = 0.8;

std::string Percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

// One for each element of a floating map, reduction or scan.
double PointwiseOperations(const Graph& graph) {
  double operations = 0;
  for (const Node& node : graph) {
    const Map* map = node.as<Map>();
    const bool counts = map != nullptr ? map->op != Op::kCast
                                       : node.as<Reduce>() != nullptr || node.as<Scan>() != nullptr;
    if (counts && IsFloat(graph[node.operands.back()].type.dtype)) {
      operations += static_cast<double>(graph[node.operands.back()].type.elements());
    }
  }
  return operations;
}

std::optional<Diagnosis> TooShortToMatter(const Symptoms& seen) {
  // Each launch after the first overlaps about half of its cost with the one before.
  const int launches = seen.features.launches();
  const double overhead_ms = seen.device.ceilings().launch_ms() * (launches + 1) / 2;
  if (overhead_ms < 0.5 * seen.ms) return std::nullopt;
  return Diagnosis{
      proto::BOTTLENECK_LAUNCH,
      fmt::format("{} empty launch{} would take {} of its time", launches,
                  launches == 1 ? "" : "es", Percent(std::min(overhead_ms / seen.ms, 1.0)))};
}

std::optional<Diagnosis> AtACeiling(const Symptoms& seen) {
  const double memory = seen.profile.bandwidth_share();
  const double arithmetic = seen.profile.compute_share();
  if (std::max(memory, arithmetic) < kNearCeiling) return std::nullopt;
  if (memory >= arithmetic) {
    return Diagnosis{proto::BOTTLENECK_BANDWIDTH,
                     fmt::format("{} of the measured bandwidth", Percent(memory))};
  }
  return Diagnosis{proto::BOTTLENECK_COMPUTE,
                   fmt::format("{} of the measured FLOP/s", Percent(arithmetic))};
}

// Their own peak depends on the type, and is not measured.
std::optional<Diagnosis> OnTensorCores(const Symptoms& seen) {
  if (seen.over_fma < kNearCeiling) return std::nullopt;
  return Diagnosis{
      proto::BOTTLENECK_COMPUTE,
      fmt::format(
          "tensor cores give it {:.1f} times the measured FLOP/s of FMA, and may have more to give",
          seen.over_fma)};
}

// These keep some unit busy with waste, so they go before the units' own loads.
std::optional<Diagnosis> WasteInCounters(const Symptoms& seen) {
  if (!seen.profile.has_counters()) return std::nullopt;
  const proto::Counters& counted = seen.profile.counters();
  const std::string& stall = counted.top_stall();
  if (counted.local_share() > 0.25) {
    return Diagnosis{proto::BOTTLENECK_SPILLS, fmt::format("{} of its accesses are to local memory",
                                                           Percent(counted.local_share()))};
  }
  const bool waits_for_shared = stall == "mio_throttle" || stall == "short_scoreboard";
  if (counted.bank_conflict_share() > (waits_for_shared ? 0.3 : 0.75)) {
    return Diagnosis{proto::BOTTLENECK_BANK_CONFLICTS,
                     fmt::format("{} of its shared-memory wavefronts are conflicts",
                                 Percent(counted.bank_conflict_share()))};
  }
  if (counted.coalesced_share() > 0 && counted.coalesced_share() < 0.5) {
    return Diagnosis{proto::BOTTLENECK_UNCOALESCED,
                     fmt::format("it uses {} of the bytes in the sectors that it moves",
                                 Percent(counted.coalesced_share()))};
  }
  if (counted.active_lane_share() > 0 && counted.active_lane_share() < 0.5) {
    return Diagnosis{
        proto::BOTTLENECK_DIVERGENCE,
        fmt::format("{} of a warp's lanes are active", Percent(counted.active_lane_share()))};
  }
  return std::nullopt;
}

std::optional<Diagnosis> ExtraTraffic(const Symptoms& seen) {
  const bool counted = seen.profile.has_counters();
  // Without counters, tensors that the cache cannot hold are taken to move once in each launch.
  const bool streams = seen.bytes > static_cast<double>(seen.device.l2_bytes());
  const double times = counted   ? seen.profile.counters().dram_bytes() / seen.bytes
                       : streams ? seen.features.passes()
                                 : 1;
  if (times * seen.profile.bandwidth_share() < kNearCeiling) return std::nullopt;
  return Diagnosis{proto::BOTTLENECK_BANDWIDTH,
                   fmt::format("{} {:.1f} times the bytes that the task needs",
                               counted ? "it moves" : "its launches are passed", times)};
}

std::optional<Diagnosis> BusyUnits(const Symptoms& seen) {
  constexpr double kBusy = 0.6;
  const double busy = std::max(seen.profile.counters().sm_share(), seen.profile.compute_share());
  if (busy < kBusy) return std::nullopt;
  return Diagnosis{
      proto::BOTTLENECK_COMPUTE,
      fmt::format("its busiest arithmetic unit runs at {} of its peak", Percent(busy))};
}

std::optional<Diagnosis> SpillsInCode(const Symptoms& seen) {
  // The slow path of a sine has a small array, which a kernel never touches.
  constexpr int64_t kHarmlessBytes = 64;
  if (seen.profile.has_counters() || seen.features.spill_bytes() <= kHarmlessBytes) {
    return std::nullopt;
  }
  return Diagnosis{proto::BOTTLENECK_SPILLS,
                   fmt::format("{} bytes of local memory a thread", seen.features.spill_bytes())};
}

std::optional<Diagnosis> TooFewThreads(const Symptoms& seen) {
  constexpr double kEnough = 0.3;
  const proto::Profile& profile = seen.profile;
  if (!profile.has_waves()) return std::nullopt;
  const double room = profile.has_occupancy() ? profile.occupancy() : 1;
  const double filled = room * std::min(profile.waves(), 1.0);
  if (filled >= (profile.has_occupancy() ? kEnough : 1)) return std::nullopt;
  if (profile.waves() < 1) {
    return Diagnosis{proto::BOTTLENECK_OCCUPANCY,
                     fmt::format("its grid fills {:.2g}% of the device", 100 * filled)};
  }
  return Diagnosis{
      proto::BOTTLENECK_OCCUPANCY,
      fmt::format("its blocks, with {} registers a thread and {} bytes of shared "
                  "memory, fill {} of an SM",
                  seen.features.registers(), seen.features.shared_bytes(), Percent(room))};
}

Diagnosis Diagnose(const Symptoms& seen) {
  for (const Rule rule : {AtACeiling, TooShortToMatter, WasteInCounters, ExtraTraffic,
                          OnTensorCores, BusyUnits, SpillsInCode, TooFewThreads}) {
    if (std::optional<Diagnosis> found = rule(seen)) return *std::move(found);
  }
  const std::string& stall = seen.profile.counters().top_stall();
  return {proto::BOTTLENECK_LATENCY,
          fmt::format("{} of the measured bandwidth, and no other ceiling is near{}",
                      Percent(seen.profile.bandwidth_share()),
                      stall.empty() ? "" : "; its warps wait most on " + stall)};
}

// The cache may hold its own size of the inputs before a run, or of the outputs after it. Nothing
// says how much of its tensors a reference needs.
double LeastPossibleMs(const Task& task, const Cost& cost, const proto::Device& device) {
  constexpr double kPeakOverMeasured = 2;
  const double peak = device.peak_bytes_per_second() > 0
                          ? device.peak_bytes_per_second()
                          : kPeakOverMeasured * device.ceilings().read_bytes_per_second();
  if (!task.has_graph() || peak <= 0) return 0;
  const int64_t cached =
      std::min(task.warm_cache ? cost.bytes() : cost.written_bytes, device.l2_bytes());
  return 1e3 * static_cast<double>(cost.bytes() - cached) / peak;
}

}  // namespace

Profiler::Profiler(const Task& task, proto::Device device)
    : device_(std::move(device)),
      cost_(CompulsoryCost(task)),
      operations_(cost_.flops + PointwiseOperations(task.graph)),
      least_ms_(LeastPossibleMs(task, cost_, device_)) {
  const bool f64 = std::any_of(task.outputs.begin(), task.outputs.end(),
                               [](const auto& output) { return output.type.dtype == DType::kF64; });
  const proto::Ceilings& ceilings = device_.ceilings();
  flops_ceiling_ = f64 ? ceilings.f64_flops_per_second() : ceilings.f32_flops_per_second();
}

void Profiler::Complete(const proto::Features& features, double ms, proto::Profile& profile) const {
  const auto bytes = static_cast<double>(std::max<int64_t>(cost_.bytes(), 1));
  profile.set_bytes_per_second(1e3 * bytes / ms);
  const Cost traffic{cost_.read_bytes, cost_.written_bytes};
  profile.set_bandwidth_share(RooflineMs(traffic, device_.ceilings()) / ms);
  const double operations = operations_ > 0 ? operations_ : profile.counters().flops();
  if (operations > 0) profile.set_flops_per_second(1e3 * operations / ms);
  const double share = flops_ceiling_ > 0 ? profile.flops_per_second() / flops_ceiling_ : 0;
  if (share > 0 && !features.tensor_cores()) profile.set_compute_share(share);
  Diagnosis found =
      Diagnose({device_, features, profile, ms, bytes, features.tensor_cores() ? share : 0});
  profile.set_bottleneck(found.bottleneck);
  profile.set_evidence(std::move(found.evidence));
}

void Profiler::Complete(proto::Result& result) const {
  if (result.verdict() != proto::VERDICT_CORRECT || !IsTime(result.timing())) return;
  Complete(result.features(), result.timing().ms(), *result.mutable_profile());
  result.set_too_fast(result.timing().ms() < least_ms_);
}

}  // namespace landrace
