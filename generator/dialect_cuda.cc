#include <fmt/format.h>

#include <cmath>

#include "generator/dialect.h"
#include "generator/library.h"

namespace landrace {
namespace {

constexpr std::string_view kCudaLibrary =
#include "generator/device/library.cuh.inc"
#include "generator/device/tiles.cuh.inc"
// This order matters, as a section comes after those that it needs.
#include "generator/device/attention.cuh.inc"
#include "generator/device/ring.cuh.inc"
    ;

class CudaDialect : public Dialect {
 public:
  std::string LibraryText() const override { return library_.Text(); }
  void Use(const std::string& section) override { library_.Use(section); }

  std::string Type(DType computed) override { return ScalarType(computed); }
  std::string UnsignedType(DType integer) override {
    return integer == DType::kI32 ? "unsigned" : "unsigned long long";
  }
  std::string ArrayType(DType computed) override { return Type(computed); }
  std::string Pointer(DType stored, bool written) override {
    return fmt::format("{}{}* __restrict__", written ? "" : "const ", ScalarType(stored));
  }
  std::string ScalarType(DType stored) override {
    switch (stored) {
      case DType::kF64:
        return "double";
      case DType::kF32:
        return "float";
      case DType::kI32:
        return "int";
      case DType::kI64:
        return "long long";
      case DType::kBool:
        return "bool";
      default:
        library_.Use(DTypeName(stored));
        return std::string(DTypeName(stored));
    }
  }
  std::string KernelHead(int64_t threads, int64_t min_blocks) override {
    return fmt::format("extern \"C\" __global__ void __launch_bounds__({}{})", threads,
                       min_blocks > 0 ? fmt::format(", {}", min_blocks) : "");
  }
  std::string Constant(const std::string& name, int64_t value, bool wide) override {
    return fmt::format("constexpr {} {} = {};", wide ? "long long" : "int", name, value);
  }
  std::string ThreadNumber() override { return "threadIdx.x"; }
  std::string BlockNumber() override { return "blockIdx.x"; }
  std::string Barrier() override { return "__syncthreads();"; }

  std::string NonFinite(double value, DType type) override {
    const std::string name = std::isnan(value) ? "NOT_A_NUMBER" : "UNBOUNDED";
    library_.Instantiate(fmt::format("#define {} __int_as_float({})", name,
                                     std::isnan(value) ? "0x7fc00000" : "0x7f800000"));
    return fmt::format("{}{}{}", value < 0 ? "-" : "", type == DType::kF64 ? "(double)" : "", name);
  }
  std::string Int64Suffix() override { return "ll"; }
  std::string MathFunction(const std::string& name, DType type, bool fast) override {
    if (type == DType::kF64) return name;
    if (!fast || (name != "exp" && name != "divide")) return name + "f";
    library_.Use("fast_" + name);
    return "fast_" + name;
  }
  std::string GenericFunction(const std::string& name, DType /*type*/) override {
    library_.Use(name);
    return name;
  }
  std::string FloatToInteger(const std::string& value, DType from, DType to) override {
    // The conversion saturates, but gives the lowest integer for some NaNs.
    return fmt::format("({0} != {0} ? 0 : __{1}2{2}_rz({0}))", value, Type(from),
                       to == DType::kI32 ? "int" : "ll");
  }
  std::string Widen(const std::string& bits, DType stored) override {
    if (ComputeType(stored) == stored) return bits;
    library_.Use(DTypeName(stored));
    return fmt::format("widen({})", bits);
  }
  std::string Narrow(const std::string& value, DType stored) override {
    return ComputeType(stored) == stored ? value
                                         : fmt::format("to_{}({})", ScalarType(stored), value);
  }

  std::string DeclarePacks(const PackArray& packs, const std::string& outer, int64_t chunks,
                           bool zeroed) override {
    return fmt::format("{} {}{}{}{};", PackType(packs), packs.name, outer,
                       chunks > 1 ? fmt::format("[{}]", chunks) : "", zeroed ? " = {}" : "");
  }
  std::string ReadSlot(const PackArray& packs, int64_t chunks, const std::string& slot) override {
    if (chunks == 1) return fmt::format("{}[{}]", packs.name, slot);
    if (packs.width == 1) return fmt::format("{}[{}][0]", packs.name, slot);
    return fmt::format("{0}[{1} / {2}][{1} % {2}]", packs.name, slot, packs.width);
  }
  std::string LoadPack(const PackArray& packs, const std::string& chunk, const std::string& pointer,
                       CacheHint hint) override {
    const char* hinted = hint == CacheHint::kStreaming ? "<STREAMING>" : "<PREFETCHING>";
    return fmt::format("{}.load{}({});", At(packs, chunk), hint == CacheHint::kCached ? "" : hinted,
                       pointer);
  }
  std::string LoadTail(const PackArray& packs, const std::string& chunk, const std::string& pointer,
                       const std::string& count) override {
    library_.Use("load_tail");
    return fmt::format("load_tail({}, {}, {});", At(packs, chunk), pointer, count);
  }
  std::string StorePack(DType stored, int width, const std::string& pointer,
                        const std::string& values, CacheHint hint) override {
    library_.Use(DTypeName(stored));
    library_.Use("store");
    return fmt::format("store<{}{}>({}, {});", width,
                       hint == CacheHint::kCached ? "" : ", STREAMING", pointer, values);
  }

  std::vector<std::string> DeclareSharedPacks(const PackArray& packs, int64_t /*count*/,
                                              int64_t offset) override {
    std::vector<std::string> lines;
    if (offset == 0) lines.emplace_back("extern __shared__ __align__(16) char shared_bytes[];");
    lines.push_back(fmt::format("auto* const {} = ({}*)(shared_bytes + {});", packs.name,
                                PackType(packs), offset));
    return lines;
  }
  std::string CopyPack(const PackArray& to, const std::string& to_chunk, const PackArray& from,
                       const std::string& from_chunk) override {
    return fmt::format("{} = {};", At(to, to_chunk), At(from, from_chunk));
  }

  std::string DeclareExchange() override { return ""; }
  std::string ReduceLanes(const Exchange& exchange, const std::string& combined,
                          const std::string& value) override {
    return CallExchange("reduce_lanes", exchange, combined, value);
  }
  std::string ScanLanes(const Exchange& exchange, const std::string& combined,
                        const std::string& value, const std::string& carry) override {
    return CallExchange("scan_lanes", exchange, combined, value + ", " + carry);
  }

 private:
  static std::string At(const PackArray& packs, const std::string& chunk) {
    return chunk.empty() ? packs.name : fmt::format("{}[{}]", packs.name, chunk);
  }

  std::string PackType(const PackArray& packs) {
    library_.Use(DTypeName(packs.dtype));
    library_.Use("pack");
    return fmt::format("Pack<{}, {}>", ScalarType(packs.dtype), packs.width);
  }

  std::string CallExchange(const std::string& function, const Exchange& exchange,
                           const std::string& combined, const std::string& arguments) {
    library_.Use(function);
    return fmt::format(
        "{0}<LANES, STRIDE, THREADS, {1}>({2}, {3}, []({1} a, {1} b) {{ return {4}; }})", function,
        Type(exchange.type), arguments, exchange.neutral, combined);
  }

  static const Library& Unused() {
    static const Library library(kCudaLibrary);
    return library;
  }

  Library library_ = Unused();
};

}  // namespace

std::unique_ptr<Dialect> MakeCudaDialect() { return std::make_unique<CudaDialect>(); }

}  // namespace landrace
