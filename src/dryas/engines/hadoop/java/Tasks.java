package dryas;

import java.io.*;
import java.nio.ByteBuffer;
import java.util.*;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;

/** What Hadoop schedules. A task knows only its number; Python finds its orders in a file. */
public final class Tasks {
  public static final class Map
      extends Mapper<BytesWritable, BytesWritable, BytesWritable, BytesWritable> {
    @Override
    public void run(Context context) throws IOException, InterruptedException {
      Python.run("" + ((FileSplit) context.getInputSplit()).getStart(), context);
    }
  }

  public static final class Reduce
      extends Reducer<BytesWritable, BytesWritable, BytesWritable, BytesWritable> {
    @Override
    public void run(Context context) throws IOException, InterruptedException {
      int maps = context.getConfiguration().getInt("dryas.maps", 0);
      Python.run("" + (maps + context.getTaskAttemptID().getTaskID().getId()), context);
    }
  }

  /** A key is three integers: the consumer, the producer, and the piece of their bundle. */
  public static final class ByConsumer extends Partitioner<BytesWritable, BytesWritable> {
    @Override
    public int getPartition(BytesWritable key, BytesWritable value, int reducers) {
      return ByteBuffer.wrap(key.getBytes()).getInt();
    }
  }

  /** One split for each map, with no records in it. */
  public static final class Numbered extends InputFormat<BytesWritable, BytesWritable> {
    @Override
    public List<InputSplit> getSplits(JobContext job) {
      List<InputSplit> splits = new ArrayList<>();
      for (int task = 0; task < job.getConfiguration().getInt("dryas.maps", 0); task++) {
        splits.add(new FileSplit(new Path("task"), task, 0, new String[0]));
      }
      return splits;
    }

    @Override
    public RecordReader<BytesWritable, BytesWritable> createRecordReader(
        InputSplit split, TaskAttemptContext context) {
      return new RecordReader<BytesWritable, BytesWritable>() {
        public void initialize(InputSplit split, TaskAttemptContext context) {}
        public boolean nextKeyValue() { return false; }
        public BytesWritable getCurrentKey() { return null; }
        public BytesWritable getCurrentValue() { return null; }
        public float getProgress() { return 0; }
        public void close() {}
      };
    }
  }
}
