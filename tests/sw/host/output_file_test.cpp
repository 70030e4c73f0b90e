#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <systole/host/output_file.hpp>

#include "scratch_folder.hpp"

namespace systole {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

std::ptrdiff_t files_in(const ScratchFolder& folder) {
  return std::distance(fs::directory_iterator{folder.path()}, {});
}

void save(const fs::path& path, std::string_view text) {
  OutputFile file{path};
  file.stream() << text;
  file.commit();
}

TEST(OutputFile, NothingChangesBeforeTheCommit) {
  const ScratchFolder folder;
  OutputFile file{folder.write("out", "old")};
  std::mt19937_64 random{4};
  std::string expected;
  for (int i = 0; i < 50; ++i) {
    const std::string piece(random() % (std::size_t{1} << (i % 19)), static_cast<char>(random()));
    (file.stream() << piece).put('\xFF');
    (expected += piece) += '\xFF';
  }
  file.finish();
  EXPECT_EQ(folder.read("out"), "old");
  file.commit();
  EXPECT_TRUE(folder.read("out") == expected);
  EXPECT_EQ(files_in(folder), 1);
}

TEST(OutputFile, AnAbandonedFileLeavesNothing) {
  const ScratchFolder folder;
  OutputFile{folder / "out"}.stream() << "new" << std::flush;
  EXPECT_EQ(files_in(folder), 0);
}

TEST(OutputFile, AKilledProcessLeavesNothing) {
  const ScratchFolder folder;
  const int nameless = ::open(folder.path().c_str(), O_TMPFILE | O_WRONLY, 0600);
  if (nameless < 0) {
    GTEST_SKIP() << "the temporary folder's file system has no nameless files";
  }
  ::close(nameless);
  const auto write_and_die = [&] {
    OutputFile file{folder / "out"};
    file.stream() << "new";
    file.finish();
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(write_and_die(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(files_in(folder), 0);
}

TEST(OutputFile, AFailedWriteKeepsTheOldFile) {
  const ScratchFolder folder;
  const fs::path path = folder.write("out", "old");
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small{1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  const std::string refusal = refusal_of([&] { save(path, std::string(100'000, 'x')); });
  ::setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(refusal, HasSubstr("out: cannot write: File too large"));
  EXPECT_EQ(folder.read("out"), "old");
  EXPECT_EQ(files_in(folder), 1);
}

TEST(OutputFile, AnUnwritablePathIsRefusedAtOnce) {
  const ScratchFolder folder;
  const auto refusal = [](const fs::path& path) { return refusal_of([&] { const OutputFile file{path}; }); };
  fs::permissions(folder.write("locked", "old"), fs::perms::owner_read);
  fs::create_symlink("loop", folder / "loop");
  EXPECT_THAT(refusal(folder / "locked"), HasSubstr("locked: cannot write: the file is read-only"));
  EXPECT_THAT(refusal(folder / "absent/out"), HasSubstr("absent does not exist"));
  EXPECT_THAT(refusal(folder / "locked/out"), HasSubstr("Not a directory"));
  EXPECT_THAT(refusal(folder.path()), HasSubstr("names a directory"));
  EXPECT_THAT(refusal(folder / "new/"), HasSubstr("names a directory"));
  EXPECT_THAT(refusal(folder / "loop"), HasSubstr("loop: cannot write"));
  EXPECT_THAT(refusal(folder / std::string(300, 'n')), HasSubstr("too long"));
  EXPECT_THAT(refusal(""), HasSubstr("empty"));
}

TEST(OutputFile, LinksAndPermissionsSurvive) {
  const ScratchFolder folder;
  const fs::perms odd = fs::perms::owner_all | fs::perms::others_write;
  fs::create_symlink("target", folder / "link");
  save(folder / "link", "first");
  fs::permissions(folder / "target", odd);
  save(folder / "link", "second");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(folder.read("target"), "second");
  EXPECT_EQ(fs::status(folder / "target").permissions(), odd);
}

TEST(OutputFile, APipeIsWrittenAndNotReplaced) {
  const ScratchFolder folder;
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  const int reader = ::open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK);
  save(folder / "pipe", "text");
  std::string got(4, ' ');
  EXPECT_EQ(::read(reader, got.data(), got.size()), 4);
  ::close(reader);
  EXPECT_EQ(got, "text");
  EXPECT_TRUE(fs::is_fifo(folder / "pipe"));
  EXPECT_FALSE(same_regular_file(folder / "pipe", folder / "pipe"));
}

TEST(OutputFile, ARedirectedDescriptorIsContinued) {
  const ScratchFolder folder;
  const int log = ::open(folder.write("log", "before ").c_str(), O_WRONLY | O_APPEND);
  fs::create_symlink("/dev/fd/" + std::to_string(log), folder / "stdout");
  save(folder / "stdout", "after");
  ::close(log);
  EXPECT_EQ(folder.read("log"), "before after");
}

TEST(OutputFile, TwoSpellingsOfOneFileAreTheSameEvenBeforeItExists) {
  const ScratchFolder folder;
  fs::create_symlink("new", folder / "link");
  fs::create_hard_link(folder.write("sub/old", ""), folder / "hard");
  EXPECT_TRUE(same_regular_file(folder / "link", folder / "sub/../new"));
  EXPECT_TRUE(same_regular_file("absent.npy", "./absent.npy"));
  EXPECT_TRUE(same_regular_file(folder / "hard", folder / "sub/old"));
  EXPECT_FALSE(same_regular_file(folder / "new", folder / "other"));
  EXPECT_FALSE(same_regular_file(folder / "new", folder / "hard"));
}

}  // namespace
}  // namespace systole
