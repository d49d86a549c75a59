import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Paths;
import java.util.function.LongUnaryOperator;

/** Loads the classes First and Other from a folder, in turn, runs each until it is compiled and has
 * it unloaded. They differ only in their names, so each takes the memory that the last has left. */
public class Unloads {
    static long first(LongUnaryOperator work) {
        return work.applyAsLong(1);
    }

    static long other(LongUnaryOperator work) {
        return work.applyAsLong(2);
    }

    static void runOnce(URL folder, String name) throws Exception {
        try (URLClassLoader loader = new URLClassLoader(new URL[] {folder})) {
            Object made = loader.loadClass(name).getDeclaredConstructor().newInstance();
            if (name.equals("First"))
                first((LongUnaryOperator) made);
            else
                other((LongUnaryOperator) made);
        }
    }

    public static void main(String[] arguments) throws Exception {
        URL folder = Paths.get(arguments[0]).toUri().toURL();
        for (int i = 0; i < 16; i++) {
            runOnce(folder, i % 2 == 0 ? "First" : "Other");
            Thread.sleep(40);
            System.gc();
        }
    }
}
