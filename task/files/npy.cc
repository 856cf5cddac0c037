#include "task/files/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <map>

#include "task/graph_rules.h"
#include "task/interpreter.h"
#include "task/mistake.h"
#include "task/source_text.h"

namespace landrace::front {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

std::string_view Unquoted(std::string_view text) {
  const bool quoted =
      text.size() > 1 && text[0] == text.back() && (text[0] == '\'' || text[0] == '"');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

// The header is a Python dictionary. This gives the text of each of its three values.
std::map<std::string_view, std::string_view> NpyFields(std::string_view header) {
  const size_t open = header.find('{');
  const size_t close = header.rfind('}');
  if (close == std::string_view::npos || open > close) Fail("its header is damaged");
  std::map<std::string_view, std::string_view> fields = {
      {"descr", ""}, {"fortran_order", ""}, {"shape", ""}};
  for (std::string_view rest = Trimmed(header.substr(open + 1, close - open - 1)); !rest.empty();) {
    size_t end = 0;
    for (int depth = 0; end < rest.size() && (depth > 0 || rest[end] != ','); ++end) {
      depth += BracketStep(rest.substr(end, 1));
    }
    const size_t colon = rest.find(':');
    if (colon > end) Fail("its header is damaged, at {}", Quoted(rest));
    const std::string_view key = Unquoted(Trimmed(rest.substr(0, colon)));
    const auto field = fields.find(key);
    if (field == fields.end()) Fail("its header has an {}", Unknown("key", key, KeysOf(fields)));
    if (!field->second.empty()) Fail("its header has the key '{}' twice", key);
    field->second = Trimmed(rest.substr(colon + 1, end - colon - 1));
    rest = Trimmed(rest.substr(std::min(end + 1, rest.size())));
  }
  for (const auto& [key, value] : fields) {
    if (value.empty()) Fail("its header is damaged: there is no '{}'", key);
  }
  return fields;
}

Shape NpyShape(std::string_view text) {
  if (!text.starts_with('(') || !text.ends_with(')')) Fail("its shape is damaged");
  std::vector<std::string_view> parts = SplitAt(text.substr(1, text.size() - 2), ',');
  if (Trimmed(parts.back()).empty()) parts.pop_back();
  Shape shape;
  for (std::string_view part : parts) {
    part = Trimmed(part);
    if (part.ends_with('L')) part.remove_suffix(1);
    if (part.empty() || part.size() > 18 ||
        part.find_first_not_of("0123456789") != std::string_view::npos) {
      Fail("its shape is damaged");
    }
    shape.push_back(std::stoll(std::string(part)));
    if (shape.back() == 0) Fail("it has no elements; sizes must be at least 1");
  }
  if (!rules::Fits(shape, rules::kMaxStoredElements)) Fail("its shape is too large");
  return shape;
}

std::string RowMajor(const std::string& stored, const Shape& shape, int width) {
  std::vector<int64_t> strides(shape.size(), width);
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    strides[axis] = strides[axis - 1] * shape[axis - 1];
  }
  std::string result(stored.size(), '\0');
  std::vector<int64_t> index(shape.size());
  int64_t from = 0;
  for (size_t to = 0; to < result.size(); to += width) {
    std::memcpy(&result[to], &stored[from], width);
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) break;
      from -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

bool HoldsExactly(DType dtype, long double value) {
  if (IsFloat(dtype)) {
    return std::isnan(value) || RoundTo(dtype, static_cast<double>(value)) == value;
  }
  if (dtype == DType::kBool) return value == 0 || value == 1;
  const long double limit = dtype == DType::kI32 ? 0x1p31L : 0x1p63L;
  return value == std::floor(value) && value >= -limit && value < limit;
}

}  // namespace

NpyFile::NpyFile(const std::filesystem::path& file) {
  std::error_code error;
  const auto size = static_cast<int64_t>(std::filesystem::file_size(file, error));
  if (error) Fail("cannot read the file: {}", error.message());
  stream_.open(file, std::ios::binary);
  if (!stream_) Fail("cannot read the file: {}", std::generic_category().message(errno));
  ReadHeader();
  const int64_t present = size - stream_.tellg();
  const int64_t needed = ElementCount(shape_) * width_;
  if (present < needed) {
    Fail("it is cut short: its shape needs {} bytes of data, but it has {}", needed, present);
  }
  const std::streampos data = stream_.tellg();
  std::string after(kMagic.size(), '\0');
  stream_.seekg(data + needed).read(after.data(), std::ssize(after));
  if (after == kMagic) Fail("it holds several arrays; save each to a file of its own");
  stream_.clear();
  stream_.seekg(data);
}

void NpyFile::ReadHeader() {
  const auto read = [&](size_t count) {
    std::string bytes(count, '\0');
    stream_.read(bytes.data(), std::ssize(bytes));
    return bytes;
  };
  const std::string start = read(8);
  if (start.starts_with("PK")) Fail("it is a .npz archive; save one array with numpy.save");
  if (!start.starts_with(kMagic)) Fail("it is not a .npy file; write it with numpy.save");
  if (!stream_) Fail("it is cut short within its header");
  if (start[6] < 1 || start[6] > 3)
    Fail("it is .npy version {}; 1 to 3 can be read", int{start[6]});
  uint32_t length = 0;
  const std::string length_bytes = read(start[6] == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > 1 << 20) Fail("its header is damaged: it claims {} bytes", length);
  std::string header = read(length);
  if (!stream_) Fail("it is cut short within its header");
  header = AsUtf8(std::move(header));

  const auto fields = NpyFields(header);
  if (fields.at("descr").starts_with('[')) {
    Fail("it holds records; save each field as an array of its own");
  }
  ReadDescription(std::string(Unquoted(fields.at("descr"))));
  fortran_order_ = fields.at("fortran_order") == "True";
  if (!fortran_order_ && fields.at("fortran_order") != "False") {
    Fail("its 'fortran_order' is damaged");
  }
  shape_ = NpyShape(fields.at("shape"));
}

void NpyFile::ReadDescription(const std::string& description) {
  const std::string code = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O')) Fail("it holds pickled Python objects, which are never loaded");
  const std::string_view known = " f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 b1 V2 ";
  if (code.size() != 2 || known.find(' ' + code + ' ') == std::string_view::npos) {
    Fail("its type is {}; only floats, integers and bools can be read", Quoted(description));
  }
  big_endian_ = description[0] == '>';
  kind_ = code[0];
  width_ = code[1] - '0';
}

std::string NpyFile::TypeName() const {
  if (kind_ == 'b') return "bool";
  const char* stem = kind_ == 'f'   ? "float"
                     : kind_ == 'V' ? "bfloat"
                     : kind_ == 'u' ? "uint"
                                    : "int";
  return fmt::format("{}{}", stem, 8 * width_);
}

DType NpyFile::NearestDType() const {
  if (kind_ == 'b') return DType::kBool;
  if (kind_ == 'V') return DType::kBF16;
  if (kind_ == 'f') return width_ == 8 ? DType::kF64 : width_ == 4 ? DType::kF32 : DType::kF16;
  return width_ < 4 || (width_ == 4 && kind_ == 'i') ? DType::kI32 : DType::kI64;
}

long double NpyFile::ValueAt(const char* element) const {
  uint64_t bits = 0;
  std::memcpy(&bits, element, width_);
  const int spare = 64 - 8 * width_;
  if (kind_ == 'i') return static_cast<int64_t>(bits << spare) >> spare;
  if (kind_ == 'u') return bits;
  if (kind_ == 'b') return bits != 0 ? 1 : 0;
  if (width_ == 8) return std::bit_cast<double>(bits);
  if (width_ == 4) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return Decode({.dtype = NearestDType()}, std::string(element, width_)).reals[0];
}

std::string NpyFile::Converted(const std::string& stored, DType dtype) const {
  const size_t count = stored.size() / width_;
  std::string result;
  result.reserve(count * ByteSize(dtype));
  for (size_t k = 0; k < count;) {
    HostTensor part{.type = {.dtype = dtype}};
    for (const size_t end = std::min(count, k + 4096); k < end; ++k) {
      const long double value = ValueAt(&stored[k * width_]);
      if (!HoldsExactly(dtype, value)) {
        Fail(
            "it holds {}, and its element {}, {}, is not exactly a value of {}; declare a "
            "type that holds it, or convert the array with astype",
            TypeName(), k, static_cast<double>(value), DTypeName(dtype));
      }
      if (IsFloat(dtype)) {
        part.reals.push_back(static_cast<double>(value));
      } else {
        part.integers.push_back(static_cast<int64_t>(value));
      }
    }
    result += Encode(part);
  }
  return result;
}

std::string NpyFile::Read(DType dtype) {
  if (IsHalfWidth(dtype) && width_ == 2 && (kind_ == 'i' || kind_ == 'u')) {
    Fail("it holds {}, which could be values or the bits of {}; save the values as float32",
         TypeName(), DTypeName(dtype));
  }
  std::string stored(ElementCount(shape_) * width_, '\0');
  if (!stream_.read(stored.data(), std::ssize(stored))) Fail("cannot read its data");
  for (size_t at = 0; big_endian_ && at < stored.size(); at += width_) {
    std::reverse(stored.begin() + at, stored.begin() + at + width_);
  }
  if (fortran_order_) stored = RowMajor(stored, shape_, width_);
  const bool same = NearestDType() == dtype && ByteSize(dtype) == width_;
  if (same && kind_ != 'u' && kind_ != 'b') return stored;
  return Converted(stored, dtype);
}

}  // namespace landrace::front
