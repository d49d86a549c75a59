/** Checks the addresses of new users. docs/guides/languages.md finds out why that is slow. */
public class Signups {
    static boolean isValid(String address) {
        return address.matches("[a-z0-9._-]+@[a-z0-9-]+(\\.[a-z]{2,})+");
    }

    public static void main(String[] arguments) {
        int valid = 0;
        for (int number = 0; number < 400_000; number++) {
            if (isValid(number % 7 == 0 ? "nobody" : "user" + number + "@example.com")) {
                valid++;
            }
        }
        System.out.println(valid + " valid addresses");
    }
}
