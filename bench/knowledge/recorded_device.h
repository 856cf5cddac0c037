// A real device whose every measurement is kept, so that all seeds and arms of a benchmark, and
// later runs of it, see the same time for the same kernel.
#pragma once

#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <semaphore>
#include <string>
#include <vector>

#include "proto/store.pb.h"
#include "workers/station.h"

namespace landrace {

using Measured = std::shared_future<absl::StatusOr<proto::Result>>;

// Workloads that are resident at once. They take turns at the device, and keep the compilers busy
// while a search waits for one slow kernel.
constexpr int kBenchLanes = 3;

// Safe from any thread.
class RecordedDevice {
 public:
  // Reads the file if it is there, and appends to it. With `replay_only` no device is opened, and a
  // kernel that was never recorded is refused.
  static absl::StatusOr<std::unique_ptr<RecordedDevice>> Open(const std::filesystem::path& file,
                                                              bool replay_only);

  const proto::Device& device() const { return device_; }
  // Before its first measurement. A lane is quick only with one workload after another.
  void Assign(const Workload& workload, int lane);
  // The workload must outlive this object.
  Measured Measure(const Workload& workload, const proto::Kernel& kernel);
  double BestKnownMs(const Workload& workload);
  int unrecorded() const { return unrecorded_; }

 private:
  struct Recordings {
    proto::Timing anchor;  // The first, so that fitness and time agree across processes.
    double best_ms = 0;
    int lane = 0;
    std::map<uint64_t, Measured> by_source;
  };

  void Read(const std::filesystem::path& file);
  void Note(const std::string& workload, proto::Result& result);
  void Append(const proto::Event& event);
  absl::StatusOr<proto::Result> MeasureNow(Station& station, const Workload& workload,
                                           const proto::Kernel& kernel);

  proto::Device device_;
  std::vector<std::unique_ptr<Station>> stations_;
  std::counting_semaphore<> compilers_{0};
  std::mutex station_mutex_;
  std::mutex mutex_;
  std::ofstream file_;
  int unrecorded_ = 0;
  std::map<std::string, Recordings> workloads_;
};

}  // namespace landrace
