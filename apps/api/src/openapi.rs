//! What the generated description says of every route alike.

use utoipa::{
    OpenApi,
    openapi::{
        self, Content, Ref, ResponseBuilder,
        security::{HttpAuthScheme, HttpBuilder, SecurityScheme},
    },
};

use crate::problem::{MEDIA_TYPE, Problem};

#[derive(OpenApi)]
#[openapi(
    info(title = "Greenroom", description = "Ids are strings, times are RFC 3339, and errors are RFC 9457 problems. An admin may do everything."),
    components(schemas(Problem)),
    security(("token" = []))
)]
pub struct Base;

pub fn complete(mut description: openapi::OpenApi) -> openapi::OpenApi {
    let bearer = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).bearer_format("JWT").build();
    description
        .components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(bearer));

    let problem = |text: &str| {
        let content = Content::new(Some(Ref::from_schema_name("Problem")));
        ResponseBuilder::new().description(text).content(MEDIA_TYPE, content).build().into()
    };
    for path in description.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.post, &mut path.patch, &mut path.delete].into_iter().flatten()
        {
            operation.responses.responses.extend([
                (
                    "4XX".into(),
                    problem("Refused, and nothing was changed. `field` names the input at fault."),
                ),
                ("503".into(), problem("Overloaded, or the database is away. See `Retry-After`.")),
            ]);
        }
    }
    description
}
