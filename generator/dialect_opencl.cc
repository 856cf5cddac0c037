#include <fmt/format.h>

#include <cmath>

#include "generator/dialect.h"
#include "generator/library.h"

namespace landrace {
namespace {

constexpr std::string_view kOpenClLibrary =
#include "generator/device/library.cl.inc"
    ;

// A patch is an array of its compute type here: 16-bit elements are widened as they are loaded.
class OpenClDialect : public Dialect {
 public:
  std::string LibraryText() const override { return library_.Text(); }
  void Use(const std::string& section) override { library_.Use(section); }

  std::string Type(DType computed) override {
    return computed == DType::kBool ? "bool" : ScalarType(computed);
  }
  std::string UnsignedType(DType integer) override { return "u" + Type(integer); }
  std::string ArrayType(DType computed) override { return ScalarType(computed); }
  std::string Pointer(DType stored, bool written) override {
    return fmt::format("__global {}{}* restrict", written ? "" : "const ", ScalarType(stored));
  }
  std::string ScalarType(DType stored) override {
    library_.Use(DTypeName(stored));
    switch (stored) {
      case DType::kF64:
        return "double";
      case DType::kF32:
        return "float";
      case DType::kI32:
        return "int";
      case DType::kI64:
        return "long";
      case DType::kBool:
        return "uchar";
      default:
        return "ushort";
    }
  }
  std::string KernelHead(int64_t threads, int64_t /*min_blocks*/) override {
    return fmt::format("__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void", threads);
  }
  std::string Constant(const std::string& name, int64_t value, bool wide) override {
    return wide ? fmt::format("const long {} = {};", name, value)
                : fmt::format("enum {{ {} = {} }};", name, value);
  }
  std::string ThreadNumber() override { return "get_local_id(0)"; }
  std::string BlockNumber() override { return "get_group_id(0)"; }
  std::string Barrier() override { return "barrier(CLK_LOCAL_MEM_FENCE);"; }

  std::string NonFinite(double value, DType type) override {
    return fmt::format("{}{}{}", value < 0 ? "-" : "",
                       type == DType::kF64 ? "(" + Type(type) + ")" : "",
                       std::isnan(value) ? "NAN" : "INFINITY");
  }
  std::string Int64Suffix() override { return "l"; }
  std::string MathFunction(const std::string& name, DType /*type*/, bool /*fast*/) override {
    return name;
  }
  std::string GenericFunction(const std::string& name, DType type) override {
    library_.Use(name);
    library_.Instantiate(fmt::format("DEFINE_{}({})", name, ScalarType(type)));
    return fmt::format("{}_{}", name, ScalarType(type));
  }
  std::string FloatToInteger(const std::string& value, DType /*from*/, DType to) override {
    return fmt::format("({0} != {0} ? 0 : convert_{1}_sat({0}))", value, Type(to));
  }
  std::string Widen(const std::string& bits, DType stored) override {
    return Convert("from", bits, stored);
  }
  std::string Narrow(const std::string& value, DType stored) override {
    return Convert("to", value, stored);
  }

  std::string DeclarePacks(const PackArray& packs, const std::string& outer, int64_t chunks,
                           bool zeroed) override {
    const char* zeros = outer.empty() ? " = {0}" : " = {{0}}";
    return fmt::format("{} {}{}[{}]{};", ArrayType(ComputeType(packs.dtype)), packs.name, outer,
                       chunks * packs.width, zeroed ? zeros : "");
  }
  std::string ReadSlot(const PackArray& packs, int64_t /*chunks*/,
                       const std::string& slot) override {
    return fmt::format("{}[{}]", packs.name, slot);
  }
  std::string LoadPack(const PackArray& packs, const std::string& chunk, const std::string& pointer,
                       CacheHint /*hint*/) override {
    const int width = packs.width;
    std::string value = fmt::format("vload{}(0, {})", width, pointer);
    if (width == 1) {
      value = Widen(fmt::format("*({})", pointer), packs.dtype);
    } else if (packs.dtype == DType::kF16) {
      value = fmt::format("vload_half{}(0, (__global const half*)({}))", width, pointer);
    } else if (packs.dtype == DType::kBF16) {
      value = fmt::format("as_float{0}(convert_uint{0}({1}) << 16)", width, value);
    }
    return Write(packs, chunk, value);
  }
  std::string LoadTail(const PackArray& packs, const std::string& chunk, const std::string& pointer,
                       const std::string& count) override {
    return fmt::format("for (int i = 0; i < {}; ++i) {}[{}i] = {};", count, packs.name,
                       chunk.empty() ? "" : fmt::format("({}) * {} + ", chunk, packs.width),
                       Widen(fmt::format("({})[i]", pointer), packs.dtype));
  }
  std::string StorePack(DType stored, int width, const std::string& pointer,
                        const std::string& values, CacheHint /*hint*/) override {
    if (stored == DType::kF16) {
      return fmt::format("vstore_half{0}(vload{0}(0, {1}), 0, (__global half*)({2}));", width,
                         values, pointer);
    }
    if (stored == DType::kBF16) {
      return fmt::format("for (int i = 0; i < {}; ++i) ({})[i] = {};", width, pointer,
                         Narrow(fmt::format("({})[i]", values), stored));
    }
    return fmt::format("vstore{0}(vload{0}(0, {1}), 0, {2});", width, values, pointer);
  }

  std::vector<std::string> DeclareSharedPacks(const PackArray& packs, int64_t count,
                                              int64_t /*offset*/) override {
    return {"__local " + DeclarePacks(packs, "", count, false)};
  }
  std::string CopyPack(const PackArray& to, const std::string& to_chunk, const PackArray& from,
                       const std::string& from_chunk) override {
    const std::string chunk = from_chunk.empty() ? "0" : from_chunk;
    return Write(to, to_chunk,
                 from.width == 1 ? fmt::format("{}[{}]", from.name, chunk)
                                 : fmt::format("vload{}({}, {})", from.width, chunk, from.name));
  }

  std::string DeclareExchange() override { return "__local long exchange[THREADS];"; }
  std::string ReduceLanes(const Exchange& exchange, const std::string& combined,
                          const std::string& value) override {
    return CallExchange("reduce_lanes", exchange, combined, value);
  }
  std::string ScanLanes(const Exchange& exchange, const std::string& combined,
                        const std::string& value, const std::string& carry) override {
    return CallExchange("scan_lanes", exchange, combined, value + ", &" + carry);
  }

 private:
  std::string Convert(const std::string& direction, const std::string& value, DType stored) {
    if (ComputeType(stored) == stored) return value;
    library_.Use(DTypeName(stored));
    return fmt::format("{}_{}({})", direction, DTypeName(stored), value);
  }

  static std::string Write(const PackArray& packs, const std::string& chunk,
                           const std::string& value) {
    const std::string number = chunk.empty() ? "0" : chunk;
    return packs.width == 1
               ? fmt::format("{}[{}] = {};", packs.name, number, value)
               : fmt::format("vstore{}({}, {}, {});", packs.width, value, number, packs.name);
  }

  std::string CallExchange(const std::string& function, const Exchange& exchange,
                           const std::string& combined, const std::string& arguments) {
    const std::string type = Type(exchange.type);
    const std::string name =
        fmt::format("{}_{}_{}", function, CombinerName(exchange.combiner), type);
    library_.Use(function);
    library_.Instantiate(fmt::format("DEFINE_{}({}, {}, {})", function, name, type, combined));
    return fmt::format("{}({}, lane, LANES, STRIDE, (__local {}*)exchange)", name, arguments, type);
  }

  static const Library& Unused() {
    static const Library library(kOpenClLibrary);
    return library;
  }

  Library library_ = Unused();
};

}  // namespace

std::unique_ptr<Dialect> MakeOpenClDialect() { return std::make_unique<OpenClDialect>(); }

}  // namespace landrace
