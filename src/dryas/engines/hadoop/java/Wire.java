package dryas;

import java.io.*;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.io.IOUtils;

/**
 * Java's end of the pipes to one Python process; wire.py is the other. Python asks, with a verb, a
 * name and some bytes, and gets bytes back. The verbs here reach Hadoop's file system.
 */
final class Wire {
  private final DataInputStream in;
  private final DataOutputStream out;
  private long length;
  String verb, name;

  Wire(InputStream in, OutputStream out) {
    this.in = new DataInputStream(new BufferedInputStream(in, 1 << 16));
    this.out = new DataOutputStream(new BufferedOutputStream(out, 1 << 16));
  }

  /** Serves requests for files, and returns at the first of another kind. */
  String next(Configuration conf) throws IOException {
    while (true) {
      verb = text();
      name = text();
      length = in.readLong();
      if (!verb.startsWith("file ")) return verb;
      serve(new Path(name), new Path(name).getFileSystem(conf));
    }
  }

  byte[] content() throws IOException {
    byte[] bytes = new byte[(int) length];
    in.readFully(bytes);
    return bytes;
  }

  void reply(String text) throws IOException {
    byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
    reply(bytes, bytes.length);
  }

  void reply(byte[] bytes, int count) throws IOException {
    out.writeLong(count);
    out.write(bytes, 0, count);
    out.flush();
  }

  private void serve(Path path, FileSystem files) throws IOException {
    StringBuilder names = new StringBuilder();
    switch (verb) {
      case "file read":
        long size = files.getFileStatus(path).getLen();
        try (InputStream file = files.open(path)) {
          out.writeLong(size);
          copy(file, out, size);
        }
        out.flush();
        return;
      case "file write": // the rename commits it, however many attempts at a task there are
        Path draft = path.suffix("." + Long.toHexString(System.nanoTime()) + ".draft");
        try (OutputStream file = files.create(draft)) {
          copy(in, file, length);
        }
        if (!files.rename(draft, path) && !files.exists(path)) {
          throw new IOException("cannot rename " + draft);
        }
        break;
      case "file list":
        if (files.exists(path)) {
          for (FileStatus each : files.listStatus(path)) names.append(each.getPath().getName() + " ");
        }
        break;
      default:
        files.delete(path, true);
    }
    reply(names.toString());
  }

  private static void copy(InputStream from, OutputStream to, long count) throws IOException {
    byte[] buffer = new byte[(int) Math.min(count, 1 << 18)];
    for (long left = count; left > 0; left -= buffer.length) {
      int step = (int) Math.min(left, buffer.length);
      IOUtils.readFully(from, buffer, 0, step);
      to.write(buffer, 0, step);
    }
  }

  private String text() throws IOException {
    length = in.readLong();
    return new String(content(), StandardCharsets.UTF_8);
  }
}
