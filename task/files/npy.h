// Reads NumPy's .npy files. Everything here throws a Mistake.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "task/types.h"

namespace landrace::front {

class NpyFile {
 public:
  // Reads the header alone.
  explicit NpyFile(const std::filesystem::path& file);

  const Shape& shape() const { return shape_; }
  std::string TypeName() const;  // NumPy's: "int64".
  // The narrowest of ours that holds every value of the file's type, or else i64.
  DType NearestDType() const;

  // The elements, row-major and little-endian. Refuses a value that `dtype` cannot hold exactly.
  std::string Read(DType dtype);

 private:
  void ReadHeader();
  void ReadDescription(const std::string& description);
  long double ValueAt(const char* element) const;
  std::string Converted(const std::string& stored, DType dtype) const;

  std::ifstream stream_;
  Shape shape_;
  char kind_ = 0;  // 'f', 'i', 'u', 'b', or 'V' for bfloat16.
  int width_ = 0;
  bool big_endian_ = false;
  bool fortran_order_ = false;
};

}  // namespace landrace::front
