//! Seeded random expressions over [`RECORD`]. Most are well typed, and some operands are of the wrong type on purpose.
//!
//! They stay clear of what differs from Spring by design: 32-bit overflow, `==` between a literal list and one from
//! the record, the order of a selection from a map, and arrays.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

pub const KEY: &str = r#""k-1""#;
pub const RECORD: &str = r#"{"i": 7, "j": -3, "zero": 0, "big": 5000000000, "d": 2.5, "e": -0.125, "price": 19.99,
    "s": "Hello, World", "u": "héllo ✓ ß", "blank": "", "digits": "42", "csv": "a,b,,c,", "t": true, "f": false, "n": null,
    "ints": [3, 1, 2, 3], "doubles": [1.5, -2.0], "words": ["pear", "Fig", ""], "mixed": [1, "a", null, 2.5], "none": [],
    "m": {"a": 1, "b": 2}, "deep": {"x": {"y": "z"}, "n": null},
    "rows": [{"id": 1, "name": "ann", "ok": true}, {"id": 2, "name": "Bob", "ok": false}, {"id": 3}]}"#;

/// In a template, `«name»` is an operand from the rule of that name, which a leaf ends once the depth is used up.
struct Rule {
    name: &'static str,
    leaves: &'static [&'static str],
    templates: &'static [&'static str],
}

#[rustfmt::skip]
const RULES: &[Rule] = &[
    Rule { name: "any", leaves: &["null", "«value».n", "«value».get('missing')", "«int»", "«str»", "«double»", "«bool»"], templates: &[
        "«int»", "«double»", "«str»", "«bool»", "«list»", "«map»", "«ints»", "«float»", "«bool» ? «any» : «any»", "«any» ?: «any»",
        "«list»[«small»]", "«list».get(«small»)", "«map».get(«name»)", "«map»[«name»]", "«map»[a]", "«map».b", "«map».getOrDefault(«name», «any»)",
        "«value».deep.get(«name»)?.get('y')", "«value».n?.length()", "«value».n?.[0]", "«value».n?.![#this]", "«value».deep?.x?.y",
        "«ints».^[#this > «int»]", "«ints».$[#this < «int»]", "«value».rows.^[id == «small»]?.name", "«str».charAt(«small»)",
        "«str».split(«regex»)", "«str».split(«regex», «small»)", "«str».split(«regex»)[«small»]", "«map».keySet()", "«map».values()",
        "«value».m.entrySet()", "«value».m.?[value > «int»]", "«value».m.^[key != «name»]", "«value».m.$[value < «int»]", "«str».getBytes()",
    ] },
    Rule { name: "small", leaves: &["0", "1", "2", "3", "-1", "5"], templates: &[] },
    Rule { name: "name", leaves: &["'a'", "'b'", "'x'", "'n'", "\"c\""], templates: &[] },
    Rule { name: "int", leaves: &["«small»", "10", "97", "0x1F", "4L", "«value».i", "«value».get('j')", "«value»['zero']", "«value».big"], templates: &[
        "«int» + «int»", "«int» - «int»", "«int» * «small»", "«int» / «int»", "«int» div «int»", "«int» % «int»", "«int» MOD «int»",
        "«small» + «small» * «int» - «small»", "- «int»", "+ «int»", "10 ^ «small»", "«value».j ^ «small»", "«str».length()", "«str».length",
        "«str».indexOf(«text»)", "«str».indexOf(«text», «small»)", "«str».lastIndexOf(«text»)", "«str».lastIndexOf(«text», «small»)",
        "«str».indexOf(108)", "«str».compareTo(«str»)", "«str».compareToIgnoreCase(«str»)", "«text».hashCode() % 100", "«str».codePointAt(«small»)",
        "«list».size()", "«list».indexOf(«any»)", "«list».lastIndexOf(«any»)", "«map».size()", "«str».split(«regex»).length",
        "«str».getBytes().length", "«double».intValue() % 1000", "«double».longValue() % 1000", "«int».shortValue() + 0", "«double».byteValue() + 0",
        "«int».compareTo(«int»)", "«double».compareTo(«double»)", "T(Math).abs(«int»)", "T(Math).max(«int», «int»)", "T(Math).min(«int», «int»)",
        "T(Math).round(«double») % 1000", "T(Math).floorDiv(«int», «int»)", "T(Math).floorMod(«int», «int»)", "T(Math).toIntExact(«int»)",
        "T(Integer).parseInt(«str»)", "T(Long).parseLong(«str», 16)", "T(Long).decode(«text»)", "T(Long).signum(«int»)", "T(Long).compare(«int», «int»)",
        "T(Long).bitCount(«int»)", "T(Double).compare(«double», «double»)", "«ints»[«small»]", "«bool» ? «int» : «int»", "«value».n ?: «int»",
    ] },
    Rule { name: "float", leaves: &["1.5f", "0.1F", "3f", "1e3f"], templates: &["«float» + «float»", "«float» * «int»", "«int» / «float»", "«float» % «float»", "- «float»"] },
    Rule { name: "double", leaves: &["0.5", "2.0", "0.1", "1e3", "2.5E-4", "12345678.9", "3d", "0.0", "«value».d", "«value».e", "«value».get('price')"], templates: &[
        "«double» + «double»", "«double» - «int»", "«int» * «double»", "«double» / «double»", "«int» / «double»", "«double» % «int»", "«float» + «double»",
        "«double» ^ 2", "- «double»", "«int».doubleValue()", "T(Math).abs(«double»)", "T(Math).max(«double», «double»)", "T(Math).min(«double», «double»)",
        "T(Math).floor(«double»)", "T(Math).ceil(«double»)", "T(Math).rint(«double»)", "T(Math).sqrt(«double»)", "T(Math).sqrt(«int»)",
        "T(Math).signum(«double»)", "T(Math).toRadians(«double»)", "T(Double).parseDouble(«str»)", "T(Double).sum(«double», «int»)",
        "T(Math).round(«double» * 100) / 100.0", "«bool» ? «double» : «double»",
    ] },
    Rule { name: "text", leaves: &["''", "'a'", "'l'", "'lo'", "'Hello'", "' x '", "'it''s'", "\"q\"\"\"", "'12'", "'-1.5'", "'0x1f'", "'true'", "'é'", "','", "'ab\\c'"], templates: &[] },
    Rule { name: "regex", leaves: &[
        "','", "''", "'l'", "'l+'", "'l*'", "'\\s+'", "'\\d+'", "'\\w'", "'\\W+'", "'[a-e]'", "'[^a-z]'", "'.'", "'.*'", "'(l)(o)?'", "'^.'", "'.$'", "'\\b'",
        "'(?i)h.*'", "'a|b|'", "'\\p{Upper}'", "'\\p{L}+'", "'[\\d.-]+'", "'l{2}'", "'.+?'", "'\\Q.\\E'", "'[a-z&&[^l]]'", "'('", "'*'", "'(?<x>[A-Z])'",
    ], templates: &[] },
    Rule { name: "replacement", leaves: &["''", "'-'", "'<$0>'", "'$1'", "'$2$1'", "'\\$'", "'${x}'", "'$'"], templates: &[] },
    Rule { name: "str", leaves: &["«text»", "«text»", "«key»", "«value».s", "«value».get('u')", "«value».blank", "«value».digits", "«value»['csv']"], templates: &[
        "«str» + «str»", "«text» + «any»", "«any» + «text»", "«int» + «int» + «text» + «double» + «float»", "«text» * «small»", "'d' - «small»",
        "«str».toUpperCase()", "«str».toLowerCase()", "«str».trim()", "«str».strip()", "«str».stripLeading()", "«str».stripTrailing()",
        "«str».substring(«small»)", "«str».substring(«int», «int»)", "«str».concat(«any»)", "«str».repeat(«small»)", "«str».replace(«text», «text»)",
        "«str».replaceAll(«regex», «replacement»)", "«str».replaceFirst(«regex», «replacement»)", "«str»[«small»]", "«int».toString()",
        "«double».toString()", "«list».toString()", "«map».toString()", "«bool».toString()", "T(String).valueOf(«double»)", "T(String).valueOf(«int»)",
        "T(String).join(«text», «value».words)", "T(String).join(«text», «str», «str»)", "T(Long).toHexString(«int»)", "T(Integer).toBinaryString(«int»)",
        "T(Long).toString(«int», 36)", "T(String).format('%s|%5s|%-6S|%.2s|%b', «list», «str», «str», «str», «any»)",
        "T(String).format('%d %,d %05d %+d %(d', «int», «int», «int», «int», «int»)", "T(String).format('%2$s %1$s %<s%%', «int», «str»)",
        "T(String).format('%f %.2f %,.1f %08.3f %.0f', «double», «double», «double», «double», «double»)", "'%x %#o'.formatted(«value».j, «value».big)",
        "T(String).format('%e %.2E %g %.3g', «double», «double», «double», «double»)", "'%s=%d'.formatted(«map», «any»)", "«str» ?: «str»",
        "«bool» ? «str» : «str»", "«value».words[«small»]",
    ] },
    Rule { name: "order", leaves: &["<", "<=", ">", ">=", "lt", "GE", "==", "!=", "eq", "ne"], templates: &[] },
    Rule { name: "scalar", leaves: &["null", "«int»", "«double»", "«float»", "«str»", "«bool»"], templates: &["«int»", "«double»", "«float»", "«str»", "«bool»"] },
    Rule { name: "bool", leaves: &["true", "false", "TRUE", "«value».t", "«value».get('f')"], templates: &[
        "«int» «order» «int»", "«double» «order» «int»", "«float» «order» «double»", "«str» «order» «str»", "«scalar» «order» «scalar»", "«any» == null",
        "«bool» and «bool»", "«bool» || «bool»", "«bool» or «bool» && «bool»", "not «bool»", "! «bool»", "«str» matches «regex»", "«int» matches «regex»",
        "«scalar» between {«scalar», «scalar»}", "«double» between {«int», «int»}", "«any» instanceof T(String)", "«any» instanceof T(Number)",
        "«any» instanceof T(Double)", "«map» instanceof T(java.util.Map)", "«list» instanceof T(List)", "«any» instanceof T(Boolean)",
        "«str».isEmpty()", "«str».blank", "«str».contains(«text»)", "«str».startsWith(«str»)", "«str».startsWith(«text», «small»)", "«str».endsWith(«any»)",
        "«str».equalsIgnoreCase(«str»)", "«str».matches(«regex»)", "«scalar».equals(«scalar»)", "«list».equals(«list»)", "«map».equals(«map»)",
        "«list».contains(«scalar»)", "«list».containsAll(«ints»)", "«list».isEmpty()", "«map».containsKey(«name»)", "«map».containsValue(«scalar»)",
        "«map».keySet().contains(«name»)", "«double».isNaN()", "T(Double).isFinite(«double»)", "T(Boolean).parseBoolean(«str»)",
        "T(Character).isDigit(«str».charAt(0))", "T(Character).isLetter(«str».charAt(1))", "T(Character).isWhitespace(«str».charAt(0))",
    ] },
    Rule { name: "ints", leaves: &["{1, 2, 3}", "{}", "«value».ints", "«value».none"], templates: &[
        "{«int», «int»}", "«ints».?[#this «order» «int»]", "«ints».![#this * «small» + «int»]", "«ints».plus(«int»)", "«value».words.![length()]",
        "«value».rows.![id]", "«ints».subList(«small», «small»)",
    ] },
    Rule { name: "list", leaves: &["«ints»", "«value».mixed", "«value».words", "«value».doubles", "{'a', null}"], templates: &[
        "«ints»", "{«scalar», «scalar», «scalar»}", "{«list», «scalar»}", "«list».plus(«scalar»)", "«list».?[#this != null]", "«list».?[«bool»]",
        "«list».![«scalar»]", "«list».![#this ?: «scalar»]", "«value».words.?[startsWith(«text») or empty]", "«value».rows.?[get('ok') == true].![name]",
        "«value».rows.![name?.toUpperCase()]", "«map».![key + '=' + value]", "«map».entrySet().![getValue()]", "«ints».![«ints».![#this + 1]]",
    ] },
    Rule { name: "map", leaves: &["{:}", "{a: 1, 'b': 'x'}", "«value».m", "«value».deep"], templates: &[
        "{'a': «scalar», b: «list»}", "{«name»: «scalar», «name»: «map»}", "{«str» + '': «int»}", "«map».with(«name», «scalar»)", "«map».with(«str» + '', 1)", "«map».without(«name»)",
    ] },
];

/// One operand in this many is of any type at all.
const MISTYPED_ONE_IN: u32 = 25;

pub struct Generator(StdRng);

impl Generator {
    pub fn new(seed: u64) -> Generator {
        Generator(StdRng::seed_from_u64(seed))
    }

    pub fn expression(&mut self) -> String {
        let depth = self.0.random_range(2..=5);
        self.expand("«any»", depth, false)
    }

    fn expand(&mut self, template: &str, depth: u32, in_loop: bool) -> String {
        let mut text = String::new();
        let mut rest = template;
        while let Some((before, after)) = rest.split_once('«') {
            let (name, after) = after.split_once('»').unwrap();
            let written = &template[..template.len() - rest.len() + before.len()];
            let in_loop = in_loop || written.matches('[').count() > written.matches(']').count();
            text = text + before + &self.operand(name, depth, in_loop, template == format!("«{name}»"));
            rest = after;
        }
        text + rest
    }

    fn operand(&mut self, name: &str, depth: u32, in_loop: bool, alone: bool) -> String {
        let Some(rule) = RULES.iter().find(|rule| rule.name == name) else {
            return format!("{}{name}", if in_loop || self.0.random_ratio(1, 10) { "#root." } else { "" });
        };
        if !alone && !rule.templates.is_empty() && name != "scalar" && self.0.random_ratio(1, MISTYPED_ONE_IN) {
            return self.operand("scalar", 0, in_loop, false);
        }
        let is_leaf = depth == 0 || rule.templates.is_empty() || !alone && self.0.random_ratio(1, 4);
        let template = if is_leaf { rule.leaves } else { rule.templates }.choose(&mut self.0).unwrap();
        let text = self.expand(template, if is_leaf { 0 } else { depth - 1 }, in_loop);
        let needs_parentheses = text.starts_with('-') || !is_leaf && text.contains(' ');
        if needs_parentheses && !alone { format!("({text})") } else { text }
    }
}
