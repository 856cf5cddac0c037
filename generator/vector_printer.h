// Prints the work on one vector: loading its patches, the loop over its elements, and its stores.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "generator/value_printer.h"

namespace landrace {

class VectorPrinter {
 public:
  VectorPrinter(KernelWriter& out, const Layout& layout)
      : values(out, layout), out_(out), layout_(layout) {}

  // Registers for a patch. With `for_each_step` the result names those of the current `step`.
  PackArray DeclarePatch(int patch, bool for_each_step);
  void LoadPatch(int patch, const PackArray& into, CacheHint hint);
  // Declares and loads at once, for the current step alone.
  PackArray FetchPatch(int patch);

  // Shared memory for `copies` of each patch.
  std::map<int, PackArray> DeclareShared(const std::set<int>& patches, int64_t copies);
  // `slot` is a thread's place among `copies`.
  void CopyToShared(int patch, const PackArray& from, const PackArray& shared,
                    const std::string& slot, int64_t copies);
  void CopyFromShared(int patch, const PackArray& to, const PackArray& shared,
                      const std::string& slot, int64_t copies);
  // Straight from global memory, on CUDA.
  void StartCopyToShared(int patch, const PackArray& shared, const std::string& slot,
                         int64_t copies);

  // Runs `each`, if given, for every element that exists, and writes `stores` where `live` holds.
  void ForEachElement(const std::vector<StageStore>& stores, const std::string& live,
                      const KernelWriter::Body& each = nullptr);

  ValuePrinter values;

 private:
  using Transfer = std::function<std::string(const std::string& pointer)>;

  // Where a tensor's whole accesses end, and the elements after them, if there can be any.
  struct TensorEnd {
    bool reached = false;
    std::string whole;
    std::string rest;
  };
  TensorEnd EndOf(const Patch& patch);
  void ForEachChunk(int patch, const Transfer& whole, const Transfer& tail);
  void LoadUnaligned(const Patch& patch, const PackArray& into);
  std::string Chunk(int patch) const;
  std::string SharedChunk(int patch, const std::string& slot, int64_t copies) const;
  std::string Pointer(int tensor, bool written, const Index& address);
  Expression StoredValue(const StageStore& store);
  void PrintWholeVector(const std::vector<StageStore>& stores, const std::string& live,
                        const KernelWriter::Body& each);

  KernelWriter& out_;
  const Layout& layout_;
};

}  // namespace landrace
