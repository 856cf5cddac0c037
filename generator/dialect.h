// All that differs between printing CUDA and printing OpenCL. Arguments and results are source
// text.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "generator/schedule.h"
#include "task/graph.h"

namespace landrace {

// A row of a patch in a thread's registers, or of its copies in shared memory.
struct PackArray {
  std::string name;  // With any outer subscripts.
  DType dtype = DType::kF32;
  int width = 1;
};

// The threads that share a row. The text may use LANES, STRIDE, THREADS and `lane`.
struct Exchange {
  Combiner combiner = Combiner::kSum;
  DType type = DType::kF32;
  std::string neutral;
};

class Dialect {
 public:
  virtual ~Dialect() = default;

  // The device library's part of the file. Ask last, as the other methods add to it.
  virtual std::string LibraryText() const = 0;

  virtual std::string Type(DType computed) = 0;
  virtual std::string UnsignedType(DType integer) = 0;
  virtual std::string ArrayType(DType computed) = 0;
  virtual std::string Pointer(DType stored, bool written) = 0;
  virtual std::string ScalarType(DType stored) = 0;
  virtual std::string KernelHead(int64_t threads, int64_t min_blocks) = 0;
  virtual std::string Constant(const std::string& name, int64_t value, bool wide) = 0;
  virtual std::string ThreadNumber() = 0;
  virtual std::string BlockNumber() = 0;
  virtual std::string Barrier() = 0;

  virtual std::string NonFinite(double value, DType type) = 0;
  virtual std::string Int64Suffix() = 0;
  // A function of C's math library, by its name for double.
  virtual std::string MathFunction(const std::string& name, DType type, bool fast) = 0;
  // maximum, minimum, floor_div or floor_mod.
  virtual std::string GenericFunction(const std::string& name, DType type) = 0;
  virtual std::string FloatToInteger(const std::string& value, DType from, DType to) = 0;
  // Between the bits of an f16 or bf16 and a float; other types pass unchanged.
  virtual std::string Widen(const std::string& bits, DType stored) = 0;
  virtual std::string Narrow(const std::string& value, DType stored) = 0;

  // `chunks` packs for each of `outer`, which is empty or a subscript.
  virtual std::string DeclarePacks(const PackArray& packs, const std::string& outer, int64_t chunks,
                                   bool zeroed) = 0;
  // `slot` is in parentheses unless it is a single term.
  virtual std::string ReadSlot(const PackArray& packs, int64_t chunks, const std::string& slot) = 0;
  virtual std::string LoadPack(const PackArray& packs, const std::string& chunk,
                               const std::string& pointer, CacheHint hint) = 0;
  virtual std::string LoadTail(const PackArray& packs, const std::string& chunk,
                               const std::string& pointer, const std::string& count) = 0;
  virtual std::string StorePack(DType stored, int width, const std::string& pointer,
                                const std::string& values, CacheHint hint) = 0;

  // `offset` is in bytes; on CUDA all shared packs lie in one dynamic allocation.
  virtual std::vector<std::string> DeclareSharedPacks(const PackArray& packs, int64_t count,
                                                      int64_t offset) = 0;
  virtual std::string CopyPack(const PackArray& to, const std::string& to_chunk,
                               const PackArray& from, const std::string& from_chunk) = 0;

  // Empty where the exchanges declare their own memory.
  virtual std::string DeclareExchange() = 0;
  // `combined` is the combiner's expression in a and b.
  virtual std::string ReduceLanes(const Exchange& exchange, const std::string& combined,
                                  const std::string& value) = 0;
  virtual std::string ScanLanes(const Exchange& exchange, const std::string& combined,
                                const std::string& value, const std::string& carry) = 0;

  // Marks a section of the library as needed, for text that only one target has.
  virtual void Use(const std::string& section) = 0;
};

std::unique_ptr<Dialect> MakeCudaDialect();
std::unique_ptr<Dialect> MakeOpenClDialect();

}  // namespace landrace
