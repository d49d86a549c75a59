import java.util.HashMap;
import java.util.Map;

/** Works at the bottom of a deep stack, and allocates. After a second to warm up, it prints how many
 * nanoseconds a unit of work takes on average over the seconds that it is given. */
public class SteadyWork {
    static long sink;

    static long work(long x) {
        Map<Long, String> names = new HashMap<>();
        for (long i = 0; i < 500; i++)
            names.put(x + i, Long.toHexString(x * i));
        return x + names.size();
    }

    static long descend(int depth, long x) {
        return depth == 0 ? work(x) : descend(depth - 1, x) + 1;
    }

    static long timeUnit(double seconds) {
        long start = System.nanoTime();
        long units = 0;
        for (; System.nanoTime() - start < seconds * 1e9; units++)
            sink = descend(80, sink & 0xffff);
        return (System.nanoTime() - start) / units;
    }

    public static void main(String[] arguments) {
        timeUnit(1);
        System.out.println(timeUnit(Double.parseDouble(arguments[0])));
    }
}
