package dryas;

import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * The local file system, for LocalJobRunner inside a folder that only its owner can enter. Without
 * its native library, Hadoop would start a chmod process for every file.
 */
public final class PrivateDisk extends LocalFileSystem {
  public PrivateDisk() {
    super(new RawLocalFileSystem() {
      @Override
      public void setPermission(Path path, FsPermission permission) {}
    });
    setWriteChecksum(false);
    setVerifyChecksum(false);
  }
}
