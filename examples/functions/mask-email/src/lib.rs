millrace_guest::export! {
    /// Hides all but the first character before the `@`. Null stays null.
    #[name = "maskEmail"]
    fn mask_email(email: Option<&str>) -> Result<Option<String>, &'static str> {
        let Some(email) = email else { return Ok(None) };
        let at = email.bytes().rposition(|byte| byte == b'@').filter(|at| *at > 0).ok_or("not an email address")?;
        Ok(Some([&email[..email.ceil_char_boundary(1)], "***", &email[at..]].concat()))
    }
}
