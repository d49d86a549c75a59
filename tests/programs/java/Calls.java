import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.security.MessageDigest;
import java.util.function.LongUnaryOperator;

/** A known call graph that makes the JVM do all that it can. Its arguments are the library built
 * from calls.c and the seconds of CPU time to run for. */
public class Calls {
    interface Shape { long area(long x); }
    abstract static class Base implements Shape { abstract long side(long x); }
    static class Dot extends Base {
        public long area(long x) { return x + 1; }
        long side(long x) { return x ^ 3; }
    }
    static class Line extends Base {
        public long area(long x) { return x + 2; }
        long side(long x) { return x ^ 5; }
    }
    static class Square extends Base {
        public long area(long x) { return x + 3; }
        long side(long x) { return x ^ 7; }
    }

    static final Base[] SHAPES = {new Dot(), new Line(), new Square(), new Line()};
    static final byte[] BYTES = new byte[1 << 14];
    static final Object[] KEPT = new Object[1 << 12];
    static final RuntimeException FAILURE = new RuntimeException();
    static MethodHandle handle;
    static long sink;
    static int phase;

    static native long descend(long x);

    static long heavy(long x) {
        for (long i = 0; i < 300_000; i++) x = x * 31 + x / (i | 1); // the hot line
        return x;
    }

    static long light(long x) {
        for (long i = 0; i < 100_000; i++) x = x * 31 + x / (i | 1);
        return x;
    }

    static long calledBack(long x) {
        x = heavy(x);
        return light(x);
    }

    static long dispatch(long x) {
        for (int i = 0; i < 10_000; i++)
            x = ((Shape) SHAPES[i & 3]).area(x) + SHAPES[(i + 1) & 3].side(x);
        return x;
    }

    static long recurse(int depth) {
        return depth < 2 ? depth : recurse(depth - 1) + recurse(depth - 2);
    }

    static long manyArguments(long a, long b, long c, long d, long e, long f, long g, long h) {
        return a + b + c + d + e + f + g + h;
    }

    static synchronized long locked(long x) {
        return manyArguments(x, 1, 2, 3, 4, 5, 6, 7);
    }

    static long handled(long x) {
        return x * 3;
    }

    static long indirect(long x) throws Throwable {
        LongUnaryOperator lambda = y -> locked(y);
        for (int i = 0; i < 3_000; i++)
            x = lambda.applyAsLong((long) handle.invokeExact(x));
        return x;
    }

    static long thrower(int depth) {
        if (depth == 0)
            throw FAILURE;
        return thrower(depth - 1) + 1;
    }

    static long catcher(long x) {
        for (int i = 0; i < 40; i++) {
            try {
                x += thrower(5);
            } catch (RuntimeException e) {
                x++;
            }
        }
        return x;
    }

    static long allocate(long x) {
        for (int i = 0; i < 2_000; i++)
            KEPT[(int) (x + i * 7) & (KEPT.length - 1)] = new long[16 + (i & 63)];
        return x + 1;
    }

    static long intrinsics(long x) throws Exception {
        for (int i = 0; i < 50; i++)
            System.arraycopy(BYTES, i, BYTES, 8_000, 8_000);
        for (int i = 0; i < 1_000; i++)
            x += (long) Math.pow(1.5 + i, 1.1);
        return x + MessageDigest.getInstance("SHA-256").digest(BYTES)[0];
    }

    /** Each new phase takes a branch that the compiled code has left out. */
    static long surprise(long x) {
        for (int i = 0; i < 5_000; i++) {
            switch (phase & 7) {
            case 0: x += i; break;
            case 1: x ^= i; break;
            case 2: x -= i; break;
            case 3: x += x >> 3; break;
            case 4: x ^= x >> 5; break;
            case 5: x *= 3; break;
            default: x *= 5;
            }
        }
        return x;
    }

    static long round(long x) throws Throwable {
        x = descend(x);
        x = dispatch(x) + recurse(20);
        x = catcher(indirect(x));
        return surprise(intrinsics(allocate(x)));
    }

    public static void main(String[] arguments) throws Throwable {
        System.load(arguments[0]);
        handle = MethodHandles.lookup().findStatic(
            Calls.class, "handled", MethodType.methodType(long.class, long.class));
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        System.out.println("ready");
        long start = clock.getCurrentThreadCpuTime();
        double length = Double.parseDouble(arguments[1]) * 1e9;
        for (long spent = 0; spent < length; spent = clock.getCurrentThreadCpuTime() - start) {
            phase = (int) (spent / 200_000_000);
            sink = round(sink);
        }
    }
}
