//! Compiles a schema's text with the files that it imports.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message as _;
use prost_reflect::FileDescriptor;
use prost_reflect::prost_types::FileDescriptorProto;
use protox::file::{File, FileResolver, GoogleFileResolver};

use crate::schema::Import;

const ROOT: &str = "millrace-schema.proto";
/// The parser recurses, and has no limit of its own.
const MAX_BRACE_DEPTH: usize = 40;

/// Files that a registry's schemas may import without listing a reference, each with its types.
const BUILT_IN: [(&str, &str); 20] = [
    (
        "confluent/meta.proto",
        "package confluent; import 'google/protobuf/descriptor.proto';
         message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
         extend google.protobuf.FileOptions { Meta file_meta = 1088; }
         extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
         extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
         extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
         extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }",
    ),
    ("confluent/type/decimal.proto", CONFLUENT_DECIMAL),
    // The Python client's name for the same file.
    ("confluent/types/decimal.proto", CONFLUENT_DECIMAL),
    (
        "google/type/calendar_period.proto",
        "enum CalendarPeriod { CALENDAR_PERIOD_UNSPECIFIED = 0; DAY = 1; WEEK = 2; FORTNIGHT = 3; MONTH = 4;
         QUARTER = 5; HALF = 6; YEAR = 7; }",
    ),
    (
        "google/type/color.proto",
        "import 'google/protobuf/wrappers.proto';
         message Color { float red = 1; float green = 2; float blue = 3; google.protobuf.FloatValue alpha = 4; }",
    ),
    ("google/type/date.proto", "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    (
        "google/type/datetime.proto",
        "import 'google/protobuf/duration.proto';
         message DateTime { int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4; int32 minutes = 5;
         int32 seconds = 6; int32 nanos = 7;
         oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; } }
         message TimeZone { string id = 1; string version = 2; }",
    ),
    (
        "google/type/dayofweek.proto",
        "enum DayOfWeek { DAY_OF_WEEK_UNSPECIFIED = 0; MONDAY = 1; TUESDAY = 2; WEDNESDAY = 3; THURSDAY = 4;
         FRIDAY = 5; SATURDAY = 6; SUNDAY = 7; }",
    ),
    ("google/type/decimal.proto", "message Decimal { string value = 1; }"),
    (
        "google/type/expr.proto",
        "message Expr { string expression = 1; string title = 2; string description = 3; string location = 4; }",
    ),
    ("google/type/fraction.proto", "message Fraction { int64 numerator = 1; int64 denominator = 2; }"),
    (
        "google/type/interval.proto",
        "import 'google/protobuf/timestamp.proto';
         message Interval { google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2; }",
    ),
    ("google/type/latlng.proto", "message LatLng { double latitude = 1; double longitude = 2; }"),
    ("google/type/localized_text.proto", "message LocalizedText { string text = 1; string language_code = 2; }"),
    ("google/type/money.proto", "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }"),
    (
        "google/type/month.proto",
        "enum Month { MONTH_UNSPECIFIED = 0; JANUARY = 1; FEBRUARY = 2; MARCH = 3; APRIL = 4; MAY = 5; JUNE = 6;
         JULY = 7; AUGUST = 8; SEPTEMBER = 9; OCTOBER = 10; NOVEMBER = 11; DECEMBER = 12; }",
    ),
    (
        "google/type/phone_number.proto",
        "message PhoneNumber { message ShortCode { string region_code = 1; string number = 2; }
         oneof kind { string e164_number = 1; ShortCode short_code = 2; } string extension = 3; }",
    ),
    (
        "google/type/postal_address.proto",
        "message PostalAddress { int32 revision = 1; string region_code = 2; string language_code = 3;
         string postal_code = 4; string sorting_code = 5; string administrative_area = 6; string locality = 7;
         string sublocality = 8; repeated string address_lines = 9; repeated string recipients = 10;
         string organization = 11; }",
    ),
    ("google/type/quaternion.proto", "message Quaternion { double x = 1; double y = 2; double z = 3; double w = 4; }"),
    (
        "google/type/timeofday.proto",
        "message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];

const CONFLUENT_DECIMAL: &str =
    "package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }";

pub(super) fn compile(text: &str, imports: &[Import]) -> Result<FileDescriptor, String> {
    let root = Import { name: ROOT.to_owned(), text: text.to_owned() };
    let files: Vec<Import> = [root].into_iter().chain(imports.iter().cloned()).collect();
    if let Some(file) = files.iter().find(|file| is_nested_too_deeply(&file.text)) {
        return Err(format!("{} is nested more than {MAX_BRACE_DEPTH} deep", file.name.replace(ROOT, "it")));
    }
    let mut compiler = protox::Compiler::with_file_resolver(Files(files));
    // Its `Debug` form has the line and the column.
    compiler.open_file(ROOT).map_err(|error| format!("{error:?}").replace(&format!("{ROOT}:"), "line "))?;
    compiler.descriptor_pool().get_file_by_name(ROOT).ok_or_else(|| "it did not compile".to_owned())
}

fn is_nested_too_deeply(text: &str) -> bool {
    let mut depth = 0usize;
    text.bytes().any(|byte| {
        depth = (depth + usize::from(byte == b'{')).saturating_sub(usize::from(byte == b'}'));
        depth > MAX_BRACE_DEPTH
    })
}

struct Files(Vec<Import>);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let google = GoogleFileResolver::new().open_file(name);
        if google.is_ok() {
            return google;
        }
        if let Some(Import { text, .. }) = self.0.iter().find(|file| file.name == name) {
            // Clients other than Java's register a compiled descriptor, in base64.
            let compiled = BASE64_STANDARD.decode(text.trim()).ok();
            return match compiled.and_then(|bytes| FileDescriptorProto::decode(&*bytes).ok()) {
                Some(file) => {
                    Ok(File::from_file_descriptor_proto(FileDescriptorProto { name: Some(name.into()), ..file }))
                }
                None => File::from_source(name, text.trim_start_matches('\u{FEFF}')),
            };
        }
        let Some((_, types)) = BUILT_IN.iter().find(|(known, _)| *known == name) else { return google };
        let package = if name.starts_with("google/") { "package google.type;" } else { "" };
        File::from_source(name, &format!("syntax = 'proto3'; {package} {types}"))
    }
}
