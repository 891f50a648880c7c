import com.amazon.randomcutforest.RandomCutForest;
import java.io.*;

/** Takes the width and the number of rows. Reads rows of floats, and writes a double for each. */
public class Score {
    public static void main(String[] args) throws IOException {
        int width = Integer.parseInt(args[0]), rows = Integer.parseInt(args[1]);
        var forest = RandomCutForest.builder().dimensions(width).randomSeed(0).build();
        var in = new DataInputStream(new BufferedInputStream(System.in));
        try (var out = new DataOutputStream(new BufferedOutputStream(System.out))) {
            for (int row = 0; row < rows; row++) {
                var point = new float[width];
                for (int field = 0; field < width; field++) point[field] = in.readFloat();
                out.writeDouble(forest.getAnomalyScore(point));
                forest.update(point);
            }
        }
    }
}
