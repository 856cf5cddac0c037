#include "coordinator/workload_shelf.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "workers/fleet/certificates.h"
#include "workers/fleet/dial.h"

namespace landrace {

std::shared_ptr<const ShelvedWorkload> WorkloadShelf::Put(const proto::Workload& workload) {
  auto shelved = std::make_shared<ShelvedWorkload>();
  {
    // With its maps in order, so that workers still have it after the coordinator has restarted.
    google::protobuf::io::StringOutputStream sink(&shelved->bytes);
    google::protobuf::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    workload.SerializeToCodedStream(&stream);
  }
  shelved->key = Sha256Hex(shelved->bytes);
  const std::lock_guard lock(mutex_);
  std::erase_if(workloads_, [](const auto& entry) { return entry.second.expired(); });
  if (auto same = workloads_[shelved->key].lock()) return same;
  workloads_[shelved->key] = shelved;
  return shelved;
}

absl::StatusOr<std::shared_ptr<const ShelvedWorkload>> WorkloadShelf::Find(
    const std::string& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = workloads_.find(key);
  if (found != workloads_.end()) {
    if (auto shelved = found->second.lock()) return shelved;
  }
  return absl::NotFoundError("unknown workload");
}

absl::StatusOr<proto::Workload> WorkloadShelf::Whole(
    const proto::GetWorkloadRequest& request) const {
  LR_ASSIGN_OR_RETURN(const auto shelved, Find(request.workload()));
  proto::Workload workload;
  if (workload.ParseFromString(shelved->bytes)) return workload;
  return absl::InvalidArgumentError("the workload does not fit one message");
}

absl::StatusOr<proto::WorkloadChunk> WorkloadShelf::Chunk(
    const proto::GetWorkloadRequest& request) const {
  LR_ASSIGN_OR_RETURN(const auto shelved, Find(request.workload()));
  if (request.offset() > shelved->bytes.size()) {
    return absl::OutOfRangeError("the offset is beyond the workload's end");
  }
  proto::WorkloadChunk chunk;
  chunk.set_data(shelved->bytes.substr(request.offset(), kChunkBytes));
  chunk.set_total_bytes(shelved->bytes.size());
  return chunk;
}

}  // namespace landrace
