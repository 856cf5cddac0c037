// A real device whose every measurement is kept, so that all seeds and arms of a benchmark, and
// later runs of it, see the same time for the same kernel.
#pragma once

#include <array>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "bench/knowledge/bench_device.h"
#include "bench/knowledge/job_queue.h"
#include "proto/store.pb.h"

namespace landrace {

// Workloads that are resident at once. They take turns at the device, and keep the compilers busy
// while a search waits for one slow kernel.
constexpr int kBenchLanes = 5;

// What becomes of a kernel that was never recorded. Only the first opens a device.
enum class Unrecorded { kMeasure, kRefuse, kError };

class RecordedDevice final : public BenchDevice {
 public:
  // Reads the file if it is there, and appends to it. A last record that was cut short is dropped.
  static absl::StatusOr<std::unique_ptr<RecordedDevice>> Open(const std::filesystem::path& file,
                                                              Unrecorded unrecorded);

  const proto::Device& device() const override { return device_; }
  // Before its first measurement. A lane is quick only with one workload after another.
  void Assign(const Workload& workload, int lane);
  Measured Measure(const Workload& workload, const proto::Kernel& kernel,
                   const std::string& ledger) override;
  double BestKnownMs(const Workload& workload) override;
  int refused() const { return refused_; }

 private:
  // Of one workload in one ledger.
  struct Recordings {
    proto::Timing anchor;  // The first, so that fitness and time agree across processes.
    double best_ms = 0;
    std::map<uint64_t, Measured> by_source;
  };
  struct Compilation {
    std::optional<absl::StatusOr<Compiled>> compiled;
    std::vector<std::function<void()>> waiting;  // Measurements, until there is that.
  };

  // Gives the length of the whole records.
  int64_t Read(const std::filesystem::path& file);
  void Note(const std::string& card, proto::Result& result);
  absl::Status Append(const proto::Event& event);
  // Under the lock.
  std::shared_ptr<Compilation> CompileOnce(int lane, const Workload& workload,
                                           const proto::Kernel& kernel);
  absl::StatusOr<proto::Result> MeasureNow(Station& station, const Workload& workload,
                                           const absl::StatusOr<Compiled>& compiled,
                                           proto::Event event);

  proto::Device device_;
  Unrecorded unrecorded_ = Unrecorded::kMeasure;
  std::vector<std::unique_ptr<Station>> stations_;
  std::mutex mutex_;
  std::ofstream file_;
  int refused_ = 0;
  std::map<std::string, int> lanes_;  // By workload.
  // By workload and source, until the lane's next workload. Ledgers share them.
  std::array<std::map<std::pair<std::string, uint64_t>, std::shared_ptr<Compilation>>, kBenchLanes>
      binaries_;
  std::map<std::string, Recordings> cards_;
  // Last, as their jobs use all above them.
  JobQueue measurer_{1};
  std::optional<JobQueue> compilers_;
};

}  // namespace landrace
