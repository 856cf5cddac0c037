// An exact FAISS index over some of the records, and the file that saves building it again.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "knowledge/records.h"

namespace faiss {
struct IndexFlat;
}

namespace landrace {

class VectorIndex {
 public:
  struct Hit {
    uint64_t key = 0;
    float squared_distance = 0;
  };

  explicit VectorIndex(int dimensions);
  ~VectorIndex();

  // Null if the file is missing, damaged, or was saved with another digest.
  static std::unique_ptr<VectorIndex> Load(const std::filesystem::path& file, uint64_t digest);
  // The file only saves time, so a folder that cannot be written is no error.
  void Save(const std::filesystem::path& file, uint64_t digest) const;

  int dimensions() const;
  const std::vector<uint64_t>& keys() const { return keys_; }
  void Add(uint64_t key, std::span<const float> vector);
  // All that are nearer than this, nearest first. Safe from any thread.
  std::vector<Hit> Within(std::span<const float> vector, float squared_distance) const;

 private:
  std::unique_ptr<faiss::IndexFlat> index_;
  std::vector<uint64_t> keys_;
};

// Of every stored workload and situation, by id. It mends its file if that is not the records'.
absl::StatusOr<std::unique_ptr<VectorIndex>> OpenWorkloadIndex(const Records& records);

}  // namespace landrace
