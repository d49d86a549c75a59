import java.nio.ByteBuffer;

/** Allocates known amounts outside the Java heap. */
public class Known {
    static void often() {
        ByteBuffer.allocateDirect(300_000);
    }

    static void seldom() {
        ByteBuffer.allocateDirect(200_000);
    }

    public static void main(String[] arguments) {
        ByteBuffer.allocateDirect(1); // loads the classes
        for (int round = 0; round < 50; round++) {
            often();
            often();
            seldom();
        }
    }
}
