#include "workers/device/guarded_buffer.h"

#include <fmt/format.h>

namespace landrace {

absl::StatusOr<GuardedBuffer> GuardedBuffer::Allocate(Device& device, int64_t bytes, uint8_t band) {
  LR_ASSIGN_OR_RETURN(auto buffer, device.Allocate(bytes + 2 * kBandBytes));
  LR_RETURN_IF_ERROR(device.Fill({buffer.get(), 0, kBandBytes}, band));
  GuardedBuffer guarded(device, std::move(buffer), bytes, band);
  LR_RETURN_IF_ERROR(guarded.Resize(bytes));
  return guarded;
}

absl::Status GuardedBuffer::Resize(int64_t bytes) {
  if (bytes == bytes_) return absl::OkStatus();
  bytes_ = bytes;
  return device_->Fill({buffer_.get(), kBandBytes + bytes_, kBandBytes}, band_);
}

absl::Status GuardedBuffer::CheckBands(const std::string& name) const {
  for (const int64_t start : {kBandBytes + bytes_, int64_t{0}}) {
    LR_ASSIGN_OR_RETURN(const std::string band, device_->Read({buffer_.get(), start, kBandBytes}));
    const size_t damaged = band.find_first_not_of(static_cast<char>(band_));
    if (damaged == std::string::npos) continue;
    return absl::DataLossError(fmt::format(
        "wrote {} of `{}`, at byte {} of its {}", start == 0 ? "before the start" : "past the end",
        name, start + static_cast<int64_t>(damaged) - kBandBytes, bytes_));
  }
  return absl::OkStatus();
}

}  // namespace landrace
