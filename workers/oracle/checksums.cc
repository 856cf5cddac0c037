#include "workers/oracle/checksums.h"

#include <functional>
#include <string_view>

namespace landrace {

absl::StatusOr<std::vector<uint64_t>> Checksums::Of(const std::vector<Span>& tensors) {
  constexpr int64_t kSlots = 1024;
  constexpr int64_t kBytes = kSlots * 4;
  Device& device = shared_.device();
  const int64_t bytes = std::ssize(tensors) * kBytes;
  std::vector<uint64_t> checksums(tensors.size());
  if (tensors.empty()) return checksums;
  if (bytes > capacity_) {
    LR_ASSIGN_OR_RETURN(sums_, device.Allocate(bytes));
    capacity_ = bytes;
  }
  LR_RETURN_IF_ERROR(device.Fill({sums_.get(), 0, bytes}, 0));
  for (int64_t k = 0; k < std::ssize(tensors); ++k) {
    if (tensors[k].bytes == 0) continue;
    LR_RETURN_IF_ERROR(shared_.Run("checksum", tensors[k], (tensors[k].bytes + 7) / 8,
                                   Span{sums_.get(), k * kBytes, kBytes}, kSlots));
  }
  LR_ASSIGN_OR_RETURN(const std::string sums, device.Read({sums_.get(), 0, bytes}));
  for (size_t k = 0; k < tensors.size(); ++k) {
    if (tensors[k].bytes == 0) continue;
    checksums[k] = std::hash<std::string_view>()(std::string_view(sums).substr(k * kBytes, kBytes));
  }
  return checksums;
}

}  // namespace landrace
