#include "task/source/system_headers.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "task/source_text.h"

namespace landrace::front {
namespace {

// In these lists, a name that ends in '*' stands for all that start so.
constexpr std::string_view kStandardHeaders =
    "stdint.h cstdint inttypes.h cinttypes stddef.h cstddef math.h cmath cfloat float.h limits.h"
    " climits stdio.h cstdio cstdlib stdlib.h cassert assert.h stdbool.h string.h cstring cuda.h"
    " algorithm array bit complex functional initializer_list limits new tuple type_traits utility";

constexpr std::string_view kHostHeaders =
    // C, C++ and POSIX.
    "any atomic barrier bitset cctype cerrno cfenv charconv chrono clocale codecvt compare concepts"
    " condition_variable csetjmp csignal cstdarg cstdbool ctime cwchar deque exception execution"
    " filesystem format forward_list fstream future iomanip ios iosfwd iostream istream iterator"
    " list locale map memory mutex numbers numeric optional ostream queue random ranges ratio regex"
    " set shared_mutex source_location span sstream stack stdexcept streambuf string string_view"
    " system_error thread typeindex typeinfo unordered_map unordered_set valarray variant vector"
    " version bits/* experimental/* alloca.h byteswap.h complex.h ctype.h cxxabi.h dirent.h dlfcn.h"
    " endian.h err.h errno.h execinfo.h fcntl.h fenv.h getopt.h glob.h libgen.h locale.h malloc.h"
    " memory.h netdb.h poll.h pthread.h sched.h semaphore.h setjmp.h signal.h stdarg.h strings.h"
    " time.h unistd.h wchar.h arpa/* linux/* netinet/* sys/* windows.h immintrin.h emmintrin.h"
    " xmmintrin.h x86intrin.h arm_neon.h"
    // Libraries.
    " omp.h mpi.h Python.h numpy/* pybind11/* nanobind/* boost/* absl/* fmt/* spdlog/* glog/*"
    " gflags/* gtest/* gmock/* catch2/* doctest* benchmark/* nvbench/* nlohmann/* opencv2/* GL/*"
    " GLFW/* cblas.h mkl* fftw3.h hdf5.h png.h zlib.h tbb/* mex.h jni.h"
    // The parts of the toolkit and its samples that run on the host.
    " nvml.h nvrtc.h nvToolsExt* nvtx3/* cupti* cuda_profiler_api.h cudaProfiler.h cudaTypedefs.h"
    " cuda_gl_interop.h cuda_occupancy.h cub/device/* cub/util_allocator.cuh helper_cuda.h"
    " helper_functions.h helper_string.h helper_timer.h helper_image.h helper_gl.h";

constexpr std::string_view kCudaLibraryHeaders =
    "cublas* cudnn* cufft* cusolver* cusparse* cutensor* curand.h nccl.h npp* NvInfer*";

constexpr std::string_view kTorchHeaders = "torch/* ATen/* c10/* THC/*";

// The rest of Thrust is for the host.
constexpr std::string_view kToolkitHeaders =
    "cuda/* cub/* nv/* crt/* cuda_* cooperative_groups* curand_* device_* sm_* vector_* texture_*"
    " surface_* math_* driver_* mma.h cuComplex.h builtin_types.h library_types.h"
    " common_functions.h channel_descriptor.h host_defines.h thrust/pair.h thrust/tuple.h"
    " thrust/swap.h thrust/functional.h";

// They need no header under NVRTC.
constexpr std::string_view kBuiltInNames =
    " size_t ptrdiff_t nullptr_t move forward initializer_list int8_t int16_t int32_t int64_t"
    " uint8_t uint16_t uint32_t uint64_t intptr_t uintptr_t ";

constexpr std::pair<std::string_view, std::string_view> kStandardNamesByHeader[] = {
    {"cmath",
     " abs acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2"
     " expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ilogb isfinite isinf isnan ldexp lgamma"
     " llrint llround log log10 log1p log2 logb lrint lround modf nearbyint nextafter pow remainder"
     " rint round scalbn signbit sin sinh sqrt tan tanh tgamma trunc ceilf cosf expf fabsf floorf"
     " fmaf fmaxf fminf logf powf roundf sinf sqrtf tanhf "},
    {"cstring", " memcpy memset "},
    {"cstdio", " printf "},
    {"limits", " numeric_limits "},
    {"algorithm", " min max clamp "},
    {"array", " array "},
    {"bit",
     " bit_cast bit_ceil bit_floor bit_width countl_zero countr_zero has_single_bit popcount "},
    {"complex", " complex "},
    {"cstddef", " byte "},
    {"functional", " plus minus multiplies less greater equal_to "},
    {"numeric", " gcd lcm "},
    {"tuple", " tuple make_tuple tie get apply tuple_element tuple_size "},
    {"utility",
     " pair make_pair swap exchange declval integer_sequence index_sequence make_index_sequence"
     " make_integer_sequence "},
    {"type_traits",
     " add_const add_pointer aligned_storage alignment_of bool_constant common_type conditional"
     " conjunction decay disjunction enable_if false_type integral_constant invoke_result"
     " is_arithmetic is_array is_base_of is_class is_const is_constructible is_convertible is_empty"
     " is_enum is_floating_point is_fundamental is_integral is_invocable is_pod is_pointer"
     " is_reference is_same is_scalar is_signed is_standard_layout is_trivial is_trivially_copyable"
     " is_unsigned is_void make_signed make_unsigned negation remove_const remove_cv remove_cvref"
     " remove_pointer remove_reference remove_volatile true_type underlying_type void_t "}};

constexpr std::string_view kTorchNamesText =
#include "task/source/torch_names.cuh.inc"
    ;

bool MatchesAny(std::string_view name, std::string_view patterns) {
  const std::vector<std::string_view> list = SplitAt(patterns, ' ');
  return std::any_of(list.begin(), list.end(), [&](std::string_view pattern) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : name == pattern;
  });
}

// Empty if device code cannot use it.
std::string_view HeaderOfStandardName(std::string_view name) {
  const bool suffixed = name.ends_with("_v") || name.ends_with("_t");
  for (const auto& [header, names] : kStandardNamesByHeader) {
    if (IsAmong(name, names)) return header;
    const bool has_traits = header == "type_traits" || header == "tuple";
    if (suffixed && has_traits && IsAmong(name.substr(0, name.size() - 2), names)) return header;
  }
  return "";
}

// Whether token `i` follows `std::`, other than libcu++'s.
bool FollowsStd(std::span<const Lexeme> tokens, size_t i) {
  return i >= 2 && tokens[i - 1].text == "::" && tokens[i - 2].text == "std" &&
         (i < 4 || tokens[i - 4].text != "cuda" || tokens[i - 3].text != "::");
}

}  // namespace

SystemHeader KindOfHeader(std::string_view name) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-+./").find(c) != std::string_view::npos;
  };
  if (!std::all_of(name.begin(), name.end(), plain) || name.find("..") != std::string_view::npos ||
      name.find("//") != std::string_view::npos) {
    return SystemHeader::kUnknown;
  }
  if (MatchesAny(name, kStandardHeaders)) return SystemHeader::kStandard;
  if (MatchesAny(name, kHostHeaders)) return SystemHeader::kHost;
  if (MatchesAny(name, kCudaLibraryHeaders)) return SystemHeader::kCudaLibrary;
  if (MatchesAny(name, kTorchHeaders)) return SystemHeader::kTorch;
  if (MatchesAny(name, kToolkitHeaders)) return SystemHeader::kToolkit;
  return name.starts_with("thrust/") ? SystemHeader::kHost : SystemHeader::kUnknown;
}

std::map<std::string, std::string> StandardNamesIn(std::string_view text) {
  if (text.find("std") == std::string_view::npos) return {};
  const LexedSource source(text);
  Lexemes tokens = source.tokens();
  for (const DirectiveLine& line : source.directives()) {
    if (line.word == "define") tokens.insert(tokens.end(), line.rest.begin(), line.rest.end());
  }
  std::map<std::string, std::string> names;
  bool unqualified = false;
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    unqualified |= i >= 2 && tokens[i].text == "std" && tokens[i - 1].text == "namespace" &&
                   tokens[i - 2].text == "using";
    // Without `std::`, only a template's name is likely to be the library's. CUDA has its own min.
    const bool likely = unqualified && tokens[i - 1].text != "::" && tokens[i - 1].text != "." &&
                        (tokens[i + 1].text == "<" || IsAmong(tokens[i].text, " swap make_pair "));
    if (!FollowsStd(tokens, i) && !likely) continue;
    const std::string_view header = HeaderOfStandardName(tokens[i].text);
    if (!header.empty()) names.emplace(tokens[i].text, header);
  }
  return names;
}

bool NamesHostLibrary(std::span<const Lexeme> tokens) {
  for (size_t i = 2; i < tokens.size(); ++i) {
    const std::string_view name = tokens[i].text;
    if (tokens[i - 1].text != "::") continue;
    if (FollowsStd(tokens, i) && !IsAmong(name, kBuiltInNames) &&
        HeaderOfStandardName(name).empty()) {
      return true;
    }
    if (IsAmong(tokens[i - 2].text, " at c10 torch ") &&
        !IsAmong(name, " Half BFloat16 ShortFloat acc_type opmath_type ceil_div native ")) {
      return true;
    }
  }
  return false;
}

std::string_view TorchNames() { return kTorchNamesText; }

}  // namespace landrace::front
