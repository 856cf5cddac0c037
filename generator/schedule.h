// What the Map and Fold families share: the device's limits, and the genes that both have.
#pragma once

#include <string>
#include <vector>

#include "generator/gene_reader.h"
#include "generator/stage.h"
#include "generator/storage.h"

namespace landrace {

struct Machine {
  bool cuda = false;
  bool cpu = false;
  bool tiles = false;         // Whether products may be computed in tiles.
  bool shares_tiles = false;  // Which a block keeps in shared memory, rather than a thread alone.
  bool attends = false;       // Whether attention may be computed in one pass.
  int64_t tile_shared = 0;    // The shared memory that the cuts around tiles may count on.
  int compute_capability = 0;
  int64_t sm_count = 1;
  int64_t max_threads = 1;
  int64_t max_shared = 0;
  int64_t max_cluster = 1;

  int widest_access() const { return cpu ? 64 : 16; }  // Bytes.
  // CUDA's shuffles need whole warps.
  int64_t min_threads() const { return cuda ? 32 : 1; }
  // About how many threads keep the memory system busy.
  int64_t threads_to_fill() const { return sm_count * (cpu ? 4 : 1024); }
};

// The choices for one stage. Gene names get the stage's label in front.
class StageGenes {
 public:
  StageGenes(const Stage& stage, const Storage& storage, const Machine& machine, bool plain,
             GeneReader& reader)
      : storage(storage),
        machine(machine),
        plain(plain),
        capacity(stage.frame.grows ? storage.scale.capacity : 1),
        tuned(stage.frame.grows ? storage.scale.tuned : 1),
        prefix_(stage.label + "."),
        reader_(reader) {}

  int64_t Number(const std::string& gene, const std::vector<int64_t>& values, int64_t preferred,
                 Trait trait = Trait::kNone, int direction = 1) {
    return reader_.Number(prefix_ + gene, values, preferred, trait, direction);
  }
  std::string Word(const std::string& gene, const std::vector<std::string>& values,
                   const std::string& preferred, Trait trait = Trait::kNone, int direction = 1) {
    return reader_.Word(prefix_ + gene, values, preferred, trait, direction);
  }

  double tuned_share() const { return static_cast<double>(tuned) / static_cast<double>(capacity); }

  const Storage& storage;
  const Machine& machine;
  const bool plain;  // Prefer what a first version by hand would do.
  // The slices that the stage has at most, and at the size being tuned. Both are 1 unless it grows.
  const int64_t capacity;
  const int64_t tuned;

 private:
  std::string prefix_;
  GeneReader& reader_;
};

// A load or store of a tensor that is about as large as the stage, and so sets its speed.
struct Stream {
  Index address;
  DType dtype = DType::kF32;

  // How far the address moves when `variable` goes from 0 to 1.
  int64_t Stride(int variable) const;
};

// Whether the stage reads each element of a tensor only a few times.
bool IsStreamed(const Stage& stage, const Tensor& tensor);
// The largest first, and loads before stores. Only a stage that moves nothing has none.
std::vector<Stream> FindStreams(const Stage& stage, const Storage& storage);
// The elements that fill the widest access, for the narrowest type that is streamed.
int64_t FullVector(const std::vector<Stream>& streams, const Machine& machine);

enum class CacheHint { kCached, kStreaming, kPrefetching };

bool ChooseFastMath(const Stage& stage, StageGenes& genes);
// `wide` says whether any streamed load has 16 bytes.
CacheHint ChooseLoadHint(bool wide, StageGenes& genes);
CacheHint ChooseStoreHint(const Stage& stage, int vector, StageGenes& genes);

// Whether indices need 64 bits.
bool NeedsWideIndices(const Stage& stage);

}  // namespace landrace
