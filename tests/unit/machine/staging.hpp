#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "base/error.hpp"
#include "base/files.hpp"

namespace gpuvet::machine {

/// Each test gets an empty folder as GPUVET_SYSROOT.
class StagedMachine : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "gpuvet-sysroot-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw_errno("cannot make " + pattern);
    root_ = pattern;
    ASSERT_EQ(setenv("GPUVET_SYSROOT", root_.c_str(), 1), 0);
  }

  void TearDown() override {
    EXPECT_EQ(unsetenv("GPUVET_SYSROOT"), 0);
    fs::remove_all(root_);
  }

  const fs::path& root() const { return root_; }
  void write(const fs::path& path, const std::string& content) const { write_by_rename(root_ / path, content + '\n'); }

 private:
  fs::path root_;
};

}  // namespace gpuvet::machine
