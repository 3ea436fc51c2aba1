import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.util.List;
import java.util.Map;
import org.springframework.expression.EvaluationContext;
import org.springframework.expression.Expression;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.expression.spel.support.StandardEvaluationContext;

/** The twin of evaluate.rs, on Spring's interpreter. The context and the roots are built once, outside the timing. */
public final class Evaluate {
    public record Root(Object key, Object value) {}

    /** The best round counts, so the first ones serve to warm the JIT up. */
    private static final int ROUNDS = 20;
    private static final long ROUND_NANOS = 60_000_000;
    private static final int PASSES_PER_CLOCK_READING = 1_000;

    static Object result;

    public static void main(String[] args) throws Exception {
        ObjectMapper json = new ObjectMapper().enable(DeserializationFeature.USE_LONG_FOR_INTS);
        Map<?, ?> file = json.readValue(new File(args[0]), Map.class);
        Root[] roots = ((List<?>) file.get("values")).stream()
                .map(value -> new Root(file.get("key"), value))
                .toArray(Root[]::new);
        EvaluationContext context = new StandardEvaluationContext();
        for (Object text : (List<?>) file.get("expressions")) {
            Expression expression = new SpelExpressionParser().parseExpression((String) text);
            double best = Double.MAX_VALUE;
            for (int round = 0; round < ROUNDS; round++) {
                best = Math.min(best, round(expression, context, roots));
            }
            System.out.printf("%8.1f  %s%n", best, text);
        }
    }

    private static double round(Expression expression, EvaluationContext context, Root[] roots) {
        long start = System.nanoTime();
        long evaluations = 0;
        while (System.nanoTime() - start < ROUND_NANOS) {
            for (int pass = 0; pass < PASSES_PER_CLOCK_READING; pass++) {
                for (Root root : roots) {
                    result = expression.getValue(context, root);
                }
            }
            evaluations += (long) PASSES_PER_CLOCK_READING * roots.length;
        }
        return (double) (System.nanoTime() - start) / evaluations;
    }
}
