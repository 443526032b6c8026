//! The table of tokens that are known by their shape.
//!
//! To add one, add a row; the tests plant its example, after each prefix, in every dress.

/// One family of tokens: a prefix, then letters, digits and `punctuation`.
pub struct Vendor {
    /// The KIND of `[redacted:KIND]`.
    pub kind: &'static str,
    /// Each has three bytes or more.
    pub prefixes: &'static [&'static str],
    pub punctuation: &'static str,
    /// The shortest body. It is below the real length, to catch a token that was cut short.
    pub min_len: usize,
    /// A recipe for a body: see [`token_recipes`].
    pub example: &'static str,
    /// The body has parts joined by dots, without which it is something else.
    pub dotted: bool,
    /// The prefix is an address and no part of the secret.
    pub keeps_prefix: bool,
    /// Other words start alike, so the body must have just `min_len` characters.
    pub exact: bool,
}

const fn row(
    kind: &'static str,
    prefixes: &'static [&'static str],
    punctuation: &'static str,
    min_len: usize,
    example: &'static str,
) -> Vendor {
    Vendor {
        kind,
        prefixes,
        punctuation,
        min_len,
        example,
        dotted: false,
        keeps_prefix: false,
        exact: false,
    }
}

impl Vendor {
    const fn dotted(self) -> Vendor {
        Vendor { dotted: true, ..self }
    }

    const fn exact(self) -> Vendor {
        Vendor { exact: true, ..self }
    }

    const fn address(self) -> Vendor {
        Vendor { keeps_prefix: true, ..self }
    }
}

#[rustfmt::skip]
pub const VENDORS: &[Vendor] = &[
    // Models and tools for agents
    row("anthropic", &["sk-ant-"], "-_", 16, "api03-{u93}AA"),
    row("openai", &["sk-proj-", "sk-svcacct-", "sk-admin-", "sk-None-"], "-_", 16, "{u156}"),
    row("openrouter", &["sk-or-"], "-_", 20, "v1-{h64}"),
    row("secret", &["sk-"], "-_", 20, "{a48}"),
    row("secret", &["sk_"], "", 32, "{h48}"),
    row("groq", &["gsk_"], "", 20, "{a52}"),
    row("xai", &["xai-"], "_", 32, "{a80}"),
    row("nvidia", &["nvapi-"], "-_", 20, "{u64}"),
    row("huggingface", &["hf_", "hf_oauth_", "api_org_"], "", 30, "{a34}"),
    row("perplexity", &["pplx-"], "", 32, "{a48}"),
    row("replicate", &["r8_"], "", 30, "{a37}"),
    row("cerebras", &["csk-"], "", 32, "{a48}"),
    row("fireworks", &["fw_"], "", 22, "{a24}"),
    row("together", &["tgp_v1_"], "-_", 20, "{u43}"),
    row("langsmith", &["lsv2_pt_", "lsv2_sk_"], "_", 20, "{h32}_{h10}"),
    row("pinecone", &["pcsk_"], "_", 20, "{a6}_{a62}"),
    row("tavily", &["tvly-"], "-", 20, "dev-{a32}"),
    row("e2b", &["e2b_"], "", 32, "{h40}"),
    row("wandb", &["wandb_v1_"], "_", 20, "{a77}"),
    // Clouds
    row("aws", &["AKIA", "ASIA", "ABIA", "ACCA"], "", 16, "{U16}").exact(),
    row("aws", &["IQoJb3JpZ2lu", "FwoGZXIvYXdz", "FQoGZXIvYXdz", "ABSKQmVkcm9j", "bedrock-api-key-"], "+/=", 40, "{b700}=="),
    row("google", &["AIza"], "-_", 24, "{u35}"),
    row("google", &["GOCSPX-"], "-_", 20, "{u28}"),
    row("google", &["ya29.", "AQ.Ab"], "-_.", 20, "{u160}"),
    row("google", &["1//0"], "-_", 36, "{u100}"),
    row("alibaba", &["LTAI"], "", 16, "{a20}"),
    row("digitalocean", &["dop_v1_", "doo_v1_", "dor_v1_"], "", 20, "{h64}"),
    row("fly", &["fo1_", "fm1a_", "fm1r_", "fm2_"], "-_+/=", 40, "{b120}"),
    row("heroku", &["HRKU-"], "-_", 20, "{u60}"),
    row("netlify", &["nfp_"], "", 30, "{a36}"),
    row("vercel", &["vcp_", "vck_", "vercel_blob_rw_"], "_", 24, "{a56}"),
    row("databricks", &["dapi"], "", 32, "{h32}"),
    row("supabase", &["sbp_", "sb_secret_"], "-_", 20, "{h40}"),
    row("planetscale", &["pscale_tkn_", "pscale_pw_", "pscale_oauth_"], "-_", 20, "{u43}"),
    row("tailscale", &["tskey-"], "-", 20, "auth-{a12}-{a32}"),
    row("pulumi", &["pul-"], "", 40, "{h40}"),
    row("terraform", &["atlasv1."], "-_=", 40, "{a67}"),
    // Code and packages
    row("github", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"], "_", 16, "{a36}"),
    row("gitlab", &["glpat-", "gldt-", "glrt-", "glcbt-", "glptt-", "glft-", "gloas-", "glsoat-", "glimt-", "glagent-", "glffct-", "GR1348941"], "-_.", 16, "{u20}"),
    row("atlassian", &["ATATT3", "ATCTT3", "ATBB"], "-_=", 24, "{u180}={U8}"),
    row("tailspool", &["tsp_"], "", 24, "{h50}"),
    row("npm", &["npm_"], "", 30, "{a36}"),
    row("pypi", &["pypi-Ag"], "-_", 30, "EIcHlwaS5vcmc{u150}"),
    row("crates-io", &["cio"], "", 32, "{a32}").exact(),
    row("gem", &["rubygems_"], "", 40, "{h48}"),
    row("docker", &["dckr_pat_", "dckr_oat_"], "-_", 16, "{u27}"),
    row("docker", &["eyJhdXRocyI6", "ewoJImF1dGhzIjog", "ewogICJhdXRocyI6"], "+/=", 20, "{b120}"),
    row("jfrog", &["AKCp", "cmVmdGtu"], "", 50, "{a69}"),
    row("circleci", &["CCIPAT_"], "_", 20, "{a22}_{h40}"),
    row("buildkite", &["bkua_"], "", 30, "{h40}"),
    row("sonar", &["sqp_", "squ_", "sqa_"], "", 40, "{h40}"),
    row("sourcegraph", &["sgp_"], "_", 40, "{h16}_{h40}"),
    // Secret stores
    row("vault", &["hvs.", "hvb.", "hvr."], "-_", 20, "{u90}"),
    row("doppler", &["dp.pt.", "dp.st.", "dp.sa.", "dp.ct."], "-_.", 30, "{a43}"),
    row("1password", &["ops_eyJ"], "-_+/=", 40, "{b600}"),
    row("private-key", &["AGE-SECRET-KEY-1"], "", 20, "{U58}"),
    // PEM private keys in base64 again, as in a kubeconfig: PKCS #8, RSA, EC, OpenSSH, encrypted
    row("private-key", &["LS0tLS1CRUdJTiBQUklWQVRF", "LS0tLS1CRUdJTiBSU0EgUFJJ", "LS0tLS1CRUdJTiBFQyBQUklW", "LS0tLS1CRUdJTiBPUEVOU1NI", "LS0tLS1CRUdJTiBFTkNSWVBU"], "+/=", 20, "{b2200}"),
    // Services
    row("slack", &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxc-", "xoxe-", "xoxe.xox", "xapp-"], "-", 16, "{d12}-{d13}-{a24}"),
    row("slack", &["xoxd-"], "+/=", 30, "{b90}"),
    row("slack", &["hooks.slack.com/services/", "hooks.slack.com/workflows/", "hooks.slack.com/triggers/"], "/", 24, "T{U10}/B{U10}/{a24}").address(),
    row("discord", &["discord.com/api/webhooks/", "discordapp.com/api/webhooks/"], "-_/", 40, "{d19}/{u68}").address(),
    row("discord", &["MTA", "MTE", "MTI", "MTM", "MTQ"], "-_.", 56, "{a23}.{u6}.{u38}").dotted(),
    row("teams", &["office.com/webhookb2/"], "-_/@", 40, "{h32}@{h32}/IncomingWebhook/{h32}").address(),
    row("infura", &["infura.io/v3/"], "", 32, "{h32}").address(),
    row("alchemy", &["alchemy.com/v2/"], "-_", 20, "{a32}").address(),
    row("stripe", &["sk_live_", "sk_test_", "rk_live_", "rk_test_"], "", 16, "{a99}"),
    row("stripe", &["whsec_"], "+/=", 20, "{a32}"),
    row("square", &["sq0atp-", "sq0csp-"], "-_", 20, "{u43}"),
    row("shopify", &["shpat_", "shpca_", "shppa_", "shpss_"], "", 20, "{h32}"),
    row("sendgrid", &["SG."], "-_.", 40, "{a22}.{u43}").dotted(),
    row("brevo", &["xkeysib-"], "-", 40, "{h64}-{a16}"),
    row("sentry", &["sntrys_", "sntryu_"], "_+/=", 30, "{h64}"),
    row("grafana", &["glsa_", "glc_", "eyJrIjoi"], "_+/=", 32, "{a32}_{h8}"),
    row("newrelic", &["NRAK-", "NRII-"], "-_", 24, "{U27}"),
    row("posthog", &["phx_"], "", 30, "{a47}"),
    row("postman", &["PMAK-"], "-", 30, "{h24}-{h34}"),
    row("linear", &["lin_api_", "lin_oauth_"], "", 20, "{a40}"),
    row("notion", &["ntn_"], "", 40, "{d11}{a35}"),
    row("figma", &["figd_"], "-_", 30, "{u40}"),
    row("mapbox", &["sk.eyJ"], "-_.", 40, "{u60}.{u22}"),
    // JSON Web Tokens. Base64 of other JSON starts alike, but has no dots and no such header.
    row("jwt", &["eyJ", "ewog"], "-_.=", 30, "{a33}.eyJ{u700}.{u86}").dotted(),
    row("jwt", &["eyJhbGciOi", "eyJ0eXAiOi", "eyJraWQiOi"], "-_.=", 30, "{a26}.eyJ{u80}.{u43}"),
];

/// For tests: the kind, prefix and example body of every token in the table.
///
/// In a body, `{a36}` stands for 36 random letters and digits; `u` is base64url, `b` base64,
/// `h` hexadecimal, `d` digits and `U` capitals and digits.
pub fn token_recipes() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    VENDORS.iter().flat_map(|vendor| {
        vendor.prefixes.iter().map(|prefix| (vendor.kind, *prefix, vendor.example))
    })
}
