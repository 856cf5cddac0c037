// For every RocksDB that is opened: its own logger aborts the process on a full disk.
#pragma once

#include <rocksdb/env.h>

#include <cstdarg>

namespace landrace {

class SilentLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

}  // namespace landrace
