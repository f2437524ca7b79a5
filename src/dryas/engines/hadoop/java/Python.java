package dryas;

import java.io.*;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.*;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.mapreduce.TaskInputOutputContext;

/** A Python process that does a task's work. A JVM that runs many tasks uses it again. */
final class Python {
  private static final Queue<Python> idle = new ConcurrentLinkedQueue<>();
  private static final Set<Python> busy = ConcurrentHashMap.newKeySet();
  static volatile String lastFault; // LocalJobRunner keeps no reason for a failure

  private final Process process;
  private final Wire wire;

  private Python(String encodedCommand) throws IOException {
    String command = new String(Base64.getDecoder().decode(encodedCommand), StandardCharsets.UTF_8);
    ProcessBuilder builder = new ProcessBuilder(command.split("\0"));
    process = builder.redirectError(ProcessBuilder.Redirect.INHERIT).start();
    wire = new Wire(process.getInputStream(), process.getOutputStream());
  }

  static void run(String task, TaskInputOutputContext<BytesWritable, BytesWritable, BytesWritable, BytesWritable> context)
      throws IOException, InterruptedException {
    Python python = idle.poll();
    while (python != null && !python.process.isAlive()) python = idle.poll();
    Timer heartbeat = new Timer(true); // or else Hadoop takes a long task for a dead one
    heartbeat.schedule(new TimerTask() { public void run() { context.progress(); } }, 30_000, 30_000);
    try {
      if (python == null) python = new Python(context.getConfiguration().get("dryas.python"));
      busy.add(python);
      python.converse(context.getConfiguration().getRaw("dryas.folder") + " " + task, context);
      busy.remove(python);
      idle.add(python);
    } catch (IOException | RuntimeException | OutOfMemoryError error) {
      lastFault = error instanceof EOFException ? "its Python process died" : error.toString();
      if (python != null) python.end();
      throw new IOException(lastFault, error);
    } finally {
      heartbeat.cancel();
    }
  }

  static void endBusy() {
    for (Python python : busy) python.end();
  }

  private void end() {
    busy.remove(this);
    process.destroyForcibly();
  }

  private void converse(String task, TaskInputOutputContext<BytesWritable, BytesWritable, BytesWritable, BytesWritable> context)
      throws IOException, InterruptedException {
    while (true) {
      switch (wire.next(context.getConfiguration())) {
        case "task":
          wire.reply(task);
          break;
        case "emit": // the name is the key, as numbers
          ByteBuffer key = ByteBuffer.allocate(12);
          for (String number : wire.name.split(" ")) key.putInt(Integer.parseInt(number));
          context.write(new BytesWritable(key.array()), new BytesWritable(wire.content()));
          wire.reply("");
          break;
        case "next key":
          boolean more = context.nextKeyValue();
          wire.reply(more ? context.getCurrentKey().getBytes() : new byte[0], more ? 12 : 0);
          break;
        case "value":
          wire.reply(context.getCurrentValue().getBytes(), context.getCurrentValue().getLength());
          break;
        default:
          wire.reply("");
          return;
      }
    }
  }
}
