//! Preallocates a file's blocks before each large write.
//!
//! Writing to the page cache costs more than formatting. On ext4, a third of that cost is the accounting for delayed
//! allocation, which preallocation avoids. Writing from several threads would not help, because ext4 serializes writes
//! to a file.

use std::fs::File;

use super::BoxedWriter;

#[cfg(target_os = "linux")]
pub(super) fn wrap_file(file: File) -> BoxedWriter {
    use std::io::{self, Seek, Write};

    use rustix::fs::{FallocateFlags, fallocate, fstatfs};

    use crate::output::destination::LARGE_WRITE_BYTES;

    struct PreallocatingWriter(File);

    impl Write for PreallocatingWriter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            if bytes.len() >= LARGE_WRITE_BYTES
                && let Ok(position) = self.0.stream_position()
            {
                // The error is ignored: if the disk is full, the write reports it.
                let _ = fallocate(&self.0, FallocateFlags::KEEP_SIZE, position, bytes.len() as u64);
            }
            self.0.write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    // Preallocation can be harmful on other file systems: btrfs does not compress preallocated blocks.
    const EXT4: rustix::fs::FsWord = 0xef53;
    if fstatfs(&file).is_ok_and(|file_system| file_system.f_type == EXT4) {
        Box::new(PreallocatingWriter(file))
    } else {
        Box::new(file)
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn wrap_file(file: File) -> BoxedWriter {
    Box::new(file)
}
